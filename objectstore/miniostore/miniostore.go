// Package miniostore keeps objects in S3, or a store like it, through minio-go,
// which makes a smaller program than the AWS SDK.
package miniostore

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/internal/s3store"
)

// awsEndpoint stands for all of AWS: minio-go replaces it with the region's own.
const awsEndpoint = "https://s3.amazonaws.com"

// Config says where the objects are. Only Bucket is required.
type Config struct {
	// Bucket must exist already.
	Bucket string
	// Prefix is the folder in the bucket, such as "zookeeper/prod".
	Prefix string
	// Endpoint is the URL of a store other than AWS, such as https://minio:9000,
	// and implies path-style requests. It defaults to AWS_ENDPOINT_URL_S3, then
	// AWS_ENDPOINT_URL. AWS_CA_BUNDLE names a PEM file of authorities to trust.
	Endpoint string
	// Region defaults to AWS_REGION, AWS_DEFAULT_REGION, then us-east-1.
	Region string
	// Static keys. Without them, credentials come from the AWS_* variables, a web
	// identity, the shared files, the container or the instance role, in that order.
	AccessKeyID, SecretAccessKey, SessionToken string
}

// Store is an [objectstore.Store] in a bucket.
type Store struct{ *shared }

type shared = s3store.Store

var _ objectstore.Store = (*Store)(nil)

// Open checks config and reads the AWS settings. It sends no request.
func Open(_ context.Context, config Config) (*Store, error) {
	resolved, err := s3store.Config(config).Resolve()
	if err != nil {
		return nil, err
	}
	roots, err := trustedRoots()
	if err != nil {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
	}
	scheme, host, _ := strings.Cut(cmp.Or(resolved.Endpoint, awsEndpoint), "://")
	options := &minio.Options{
		Secure:     scheme == "https",
		Region:     cmp.Or(resolved.Region, s3store.DefaultRegion),
		Creds:      newCredentials(resolved, roots),
		Transport:  s3store.Transport(roots),
		MaxRetries: s3store.Attempts,
	}
	if resolved.Endpoint != "" {
		options.BucketLookup = minio.BucketLookupPath
	}
	core, err := minio.NewCore(host, options)
	if err != nil {
		return nil, fmt.Errorf("endpoint %q: %w", resolved.Endpoint, err)
	}
	core.SetS3EnableDualstack(false) // Use the hosts that the AWS SDK does, which firewalls expect.
	return &Store{s3store.New(api{core, resolved.Bucket}, resolved)}, nil
}

// trustedRoots returns the authorities in AWS_CA_BUNDLE, or nil if that is not set.
func trustedRoots() (*x509.CertPool, error) {
	file := os.Getenv("AWS_CA_BUNDLE")
	if file == "" {
		return nil, nil
	}
	bundle, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}
