// Package azurestore keeps objects in Azure Blob Storage, through Azure's SDK.
package azurestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/internal/remote"
)

var (
	accountName   = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	containerName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
)

// Config says where the objects are. It needs Container, and Account or Endpoint.
type Config struct {
	// Account is the storage account. It defaults to AZURE_STORAGE_ACCOUNT, then to the one that Endpoint names.
	Account string
	// Container must exist already.
	Container string
	// Prefix is the folder in the container, such as "zookeeper/prod".
	Prefix string
	// Endpoint replaces https://ACCOUNT.blob.core.windows.net. It may end in the
	// account's name, as an emulator's does: http://127.0.0.1:10000/devstoreaccount1.
	Endpoint string
	// CAFile is a PEM file of the only authorities to trust for the endpoint.
	CAFile string
	// Key is the account's shared key. It defaults to AZURE_STORAGE_KEY. Without one, credentials
	// come from DefaultAzureCredential: the AZURE_* variables, a workload identity, a managed
	// identity, or Azure's command-line tools, in that order.
	Key string
}

// Store is an [objectstore.Store] in a container.
type Store struct {
	*shared
	isVersioned atomic.Bool
}

// shared gives Store its methods without giving it an exported field.
type shared = remote.Store

var _ objectstore.Store = (*Store)(nil)

// Open checks config and reads the AZURE_* variables. It sends no request.
func Open(_ context.Context, config Config) (*Store, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	roots, err := remote.ReadAuthorities(config.CAFile)
	if err != nil {
		return nil, err
	}
	client, err := newClient(config, &container.ClientOptions{ClientOptions: policy.ClientOptions{
		Transport:       &http.Client{Transport: remote.Transport(roots), CheckRedirect: remote.FollowNoRedirect},
		Retry:           retries,
		PerCallPolicies: []policy.Policy{startFrom{}},
	}})
	if err != nil {
		return nil, err
	}
	at := remote.Location{Scheme: "azblob", Bucket: config.Container, Prefix: config.Prefix, Endpoint: config.Endpoint, CASettings: "bucket.caFile"}
	s := &Store{}
	s.shared = remote.New(api{client, config.Container, &s.isVersioned}, at)
	return s, nil
}

// Advice is for [objectstore.AdviceOf]. It rests on the answer to the last write.
func (s *Store) Advice() []string {
	if !s.isVersioned.Load() {
		return nil
	}
	return []string{"the account has blob versioning, so each heartbeat leaves a version and a purge frees nothing, " +
		"unless it has a lifecycle rule that deletes previous versions under " + s.String() + " after 1 day"}
}

// retries replaces the SDK's pauses of up to a minute, which the watchdog would take for a stall.
var retries = policy.RetryOptions{MaxRetries: remote.Attempts - 1, RetryDelay: 100 * time.Millisecond, MaxRetryDelay: 2 * time.Second}

// resolve checks c and fills its gaps from the environment. The result has an Endpoint.
func (c Config) resolve() (_ Config, err error) {
	if !containerName.MatchString(c.Container) || len(c.Container) < 3 || len(c.Container) > 63 {
		return c, fmt.Errorf("container name %q must be 3 to 63 small letters, digits and single hyphens; the account goes in AZURE_STORAGE_ACCOUNT", c.Container)
	}
	if c.Prefix, err = remote.CleanPrefix(c.Prefix); err != nil {
		return c, err
	}
	if c.Endpoint, err = remote.CleanEndpoint(c.Endpoint, c.CAFile, "put a key in AZURE_STORAGE_KEY"); err != nil {
		return c, err
	}
	inHost, inPath := accountsIn(c.Endpoint)
	c.Account = cmp.Or(c.Account, strings.TrimSpace(os.Getenv("AZURE_STORAGE_ACCOUNT")), inHost, inPath)
	c.Key = cmp.Or(c.Key, strings.TrimSpace(os.Getenv("AZURE_STORAGE_KEY")))
	switch {
	case inPath != "" && (inHost != "" || inPath != c.Account || !accountName.MatchString(inPath)):
		return c, fmt.Errorf("endpoint %q must have no path, or on an emulator only the account; name the container and prefix apart from it", c.Endpoint)
	case c.Account == "" && (c.Endpoint == "" || c.Key != ""):
		return c, errors.New("no storage account is named; set AZURE_STORAGE_ACCOUNT")
	case c.Account != "" && !accountName.MatchString(c.Account): // Not quoted, since it may be a key or a connection string.
		return c, errors.New("the storage account's name must be 3 to 24 small letters and digits; correct AZURE_STORAGE_ACCOUNT")
	}
	c.Endpoint = cmp.Or(c.Endpoint, "https://"+c.Account+".blob.core.windows.net")
	return c, nil
}

// accountsIn returns what stands where Azure names the account in a clean endpoint, and where an emulator does.
func accountsIn(endpoint string) (inHost, inPath string) {
	_, address, _ := strings.Cut(endpoint, "://")
	host, inPath, _ := strings.Cut(address, "/")
	if host = strings.ToLower(host); strings.Contains(host, ".blob.") {
		inHost, _, _ = strings.Cut(host, ".")
	}
	return inHost, inPath
}
