//go:build interop

package integration

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/awsstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

type listsAfter interface {
	ListAfter(ctx context.Context, folder, key string) ([]objectstore.Object, error)
}

// wantStartKey requires that a driver names the key in a parameter, and that the store then leaves the earlier ones out.
func wantStartKey(t *testing.T, endpoint, parameter string, open func(endpoint string) objectstore.Store) {
	var mu sync.Mutex
	var sent string
	store := open(frontOf(t, endpoint, func(_ http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		sent = r.URL.Query().Get(parameter)
		return false
	}))
	for _, key := range []string{"logs/a", "logs/b", "logs/d"} {
		storetest.Put(t, store, key, []byte(key))
	}
	// Unlike the function of that name, the method drops no key itself.
	objects, err := store.(listsAfter).ListAfter(t.Context(), "logs/", "logs/c")
	mu.Lock()
	defer mu.Unlock()
	if err != nil || sent != "some/prefix/logs/c" || len(objects) != 1 || objects[0].Key != "logs/d" {
		t.Errorf("with %s=%q, the listing is %v (%v)", parameter, sent, objects, err)
	}
}

func wantS3StartKey(t *testing.T, driver string, server *rig.S3) {
	if server.CAFile != "" {
		t.Skip("the proxy speaks only plain HTTP")
	}
	bucket := server.NewBucket(t)
	wantStartKey(t, server.Endpoint, "start-after", func(endpoint string) objectstore.Store {
		return openS3Store(t, driver, awsstore.Config{Endpoint: endpoint, Bucket: bucket, Prefix: "some/prefix"})
	})
}

func (c cloud) startsListingAtAKey(t *testing.T) {
	host, hasAccount := strings.CutSuffix(c.Endpoint, "/"+rig.AzuriteAccount)
	parameter, bucket := "startOffset", c.NewBucket(t)
	if hasAccount {
		parameter = "startFrom"
	}
	wantStartKey(t, host, parameter, func(front string) objectstore.Store {
		store, err := c.driver(t.Context(), strings.Replace(c.Endpoint, host, front, 1), bucket, "some/prefix")
		wantZkError(t, err, nil)
		return store
	})
}
