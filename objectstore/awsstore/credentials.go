package awsstore

import (
	"context"
	"errors"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"

	"github.com/paddock-zk/paddock/objectstore/internal/s3store"
)

// renewedChain is the SDK's chain of credentials, built again whenever the
// shared files change. The SDK itself reads them only once.
type renewedChain struct {
	config s3store.Config

	mu    sync.Mutex
	files *s3store.SharedFiles
	chain aws.CredentialsProvider // Nil while the files cannot be loaded.
}

func (c *renewedChain) Retrieve(ctx context.Context) (found aws.Credentials, err error) {
	chain, err := c.current(ctx)
	if err == nil {
		found, err = chain.Retrieve(ctx)
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		err = errors.New("the profile's credential_process failed") // The SDK's text can quote its output.
	}
	if err != nil {
		return found, s3store.NoCredentials(err)
	}
	return found, nil
}

func (c *renewedChain) current(ctx context.Context) (aws.CredentialsProvider, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.files.Changed() && c.chain != nil {
		return c.chain, nil
	}
	settings, err := loadSettings(ctx, c.config)
	c.chain = settings.Credentials
	return c.chain, err
}
