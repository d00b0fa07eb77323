//go:build interop

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/awsstore"
	"github.com/paddock-zk/paddock/objectstore/miniostore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

var storeDrivers = []string{"aws", "minio"}

// useStoreEnv gives this process the environment of a child of server.
func useStoreEnv(t *testing.T, server interface{ Env() []string }) {
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func openS3Store(t *testing.T, driver string, config awsstore.Config) (store objectstore.Store) {
	t.Helper()
	var err error
	if driver == "aws" {
		store, err = awsstore.Open(t.Context(), config)
	} else {
		store, err = miniostore.Open(t.Context(), miniostore.Config(config))
	}
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestS3Drivers(t *testing.T) {
	for scheme, start := range map[string]func(testing.TB) *rig.MinIO{"http": rig.StartMinIO, "https": rig.StartMinIOTLS} {
		t.Run(scheme, func(t *testing.T) {
			server := start(t).S3
			useStoreEnv(t, server)
			for _, driver := range storeDrivers {
				t.Run(driver, func(t *testing.T) {
					checkS3Driver(t, driver, server, storetest.Quirks{})
					absent := openS3Store(t, driver, awsstore.Config{Endpoint: server.Endpoint, Bucket: "absent"})
					_ = storetest.EveryCallFails(t.Context(), t, absent, objectstore.ErrNoBucket)
				})
			}
		})
	}
}

func TestS3DriversOnSeaweedFS(t *testing.T) {
	server := rig.StartSeaweedFS(t)
	useStoreEnv(t, server)
	for _, driver := range storeDrivers {
		t.Run(driver, func(t *testing.T) {
			checkS3Driver(t, driver, server, storetest.Quirks{ReadsFolders: true, QueuesRivals: true})
			// To SeaweedFS, a write to a missing bucket is a request to create it.
			absent := openS3Store(t, driver, awsstore.Config{Endpoint: server.Endpoint, Bucket: "absent"})
			writeErr := absent.Create(t.Context(), "key", nil)
			_, listErr := absent.List(t.Context(), "")
			_, getErr := absent.Get(t.Context(), "key")
			if !errors.Is(writeErr, objectstore.ErrDenied) || !errors.Is(listErr, objectstore.ErrNoBucket) || !errors.Is(getErr, objectstore.ErrNoBucket) {
				t.Errorf("a missing bucket gave %v, %v and %v", writeErr, listErr, getErr)
			}
		})
	}
	t.Run("WipedServerComesBack", func(t *testing.T) {
		paddock := server.NewPaddock(t, treeSettings(rig.Settings{"bucket.heartbeat": "200ms"})).Start()
		paddock.AwaitMetric("zk_bucket_conditional_writes", "yes")
		writeVariety(t, connectZk(t, paddock.Addr), "/root")
		wantRestore(t, paddock)
	})
}

func checkS3Driver(t *testing.T, driver string, server *rig.S3, quirks storetest.Quirks) {
	t.Run("StartsListingAtAKey", func(t *testing.T) { wantS3StartKey(t, driver, server) })
	open := func(t *testing.T, bucket, prefix string) objectstore.Store {
		return openS3Store(t, driver, awsstore.Config{Endpoint: server.Endpoint, Bucket: bucket, Prefix: prefix})
	}
	quirks.Run(t, func(t *testing.T) objectstore.Store { return open(t, server.NewBucket(t), "some/prefix") })

	t.Run("PrefixIsAFolder", func(t *testing.T) {
		bucket := server.NewBucket(t)
		storetest.Put(t, open(t, bucket, "a/bc"), "theirs", nil)
		storetest.Put(t, open(t, bucket, "/a/b/"), "ours", nil)
		if _, err := server.Client.PutObject(t.Context(), bucket, "a/b/marker/", strings.NewReader(""), 0, minio.PutObjectOptions{}); err != nil {
			t.Fatal(err)
		}
		storetest.WantKeys(t, open(t, bucket, "a/b"), "", "ours")
		storetest.WantKeys(t, open(t, bucket, ""), "", "a/b/ours", "a/bc/theirs")
	})

	t.Run("SaysWhenItTookAnObject", func(t *testing.T) { // The suite lets a store keep silent.
		store := open(t, server.NewBucket(t), "")
		storetest.Put(t, store, "key", nil)
		if got, err := store.List(t.Context(), ""); err != nil || len(got) != 1 || got[0].Modified.IsZero() {
			t.Errorf("List = %v, %v; want one object, with its time", got, err)
		}
	})

	t.Run("WrongKeys", func(t *testing.T) {
		const secret = "mistyped-secret"
		for _, id := range []string{rig.MinIOAccessKey, "unknown"} {
			config := awsstore.Config{Endpoint: server.Endpoint, Bucket: server.NewBucket(t), AccessKeyID: id, SecretAccessKey: secret}
			err := storetest.EveryCallFails(t.Context(), t, openS3Store(t, driver, config), objectstore.ErrDenied)
			if text := fmt.Sprint(err); strings.Contains(text, secret) || !strings.Contains(text, "check the access key id") {
				t.Errorf("want a remedy and no secret, got: %v", err)
			}
		}
	})

	t.Run("CancelledUploadIsAborted", func(t *testing.T) {
		bucket := server.NewBucket(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		uploads := func() int {
			result, err := minio.Core{Client: server.Client}.ListMultipartUploads(t.Context(), bucket, "large", "", "", "", 10)
			if err != nil {
				t.Error(err)
			}
			return len(result.Uploads)
		}
		var during int
		body := hookedZeros{sync.OnceFunc(func() { during = uploads(); cancel() })}
		err := open(t, bucket, "").Put(ctx, "large", body, storetest.LargeSize)
		if after := uploads(); !errors.Is(err, context.Canceled) || during != 1 || after != 0 {
			t.Errorf("got %v, with %d uploads open during and %d after; want a cancellation, 1 and 0", err, during, after)
		}
	})

	if server.CAFile != "" {
		t.Run("UnknownAuthority", func(t *testing.T) {
			t.Setenv("AWS_CA_BUNDLE", "")
			if _, err := open(t, server.NewBucket(t), "").List(t.Context(), ""); !strings.Contains(fmt.Sprint(err), "set bucket.caFile or AWS_CA_BUNDLE") {
				t.Errorf("want a remedy, got: %v", err)
			}
		})
	}
}

// hookedZeros is a body of zeros that calls hook when it is read.
type hookedZeros struct{ hook func() }

func (r hookedZeros) ReadAt(p []byte, _ int64) (int, error) {
	r.hook()
	clear(p)
	return len(p), nil
}

// The servers freeze under every kind of call at once, so that the test waits only one timeout.
func TestS3DriversOutliveFrozenServer(t *testing.T) {
	servers := []*rig.MinIO{rig.StartMinIO(t), rig.StartMinIOTLS(t)}
	large := bytes.Repeat([]byte("more than the sockets hold"), 2<<20)
	var (
		stores           []objectstore.Store
		uploading, calls sync.WaitGroup
	)
	frozen, announceFreeze := context.WithCancel(t.Context())
	defer calls.Wait()
	defer announceFreeze()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	wantStall := func(what string, err error) {
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: got %v, want a stall", what, err)
		}
	}

	for _, server := range servers {
		useStoreEnv(t, server)
		for _, driver := range storeDrivers {
			store := openS3Store(t, driver, awsstore.Config{Endpoint: server.Endpoint, Bucket: server.NewBucket(t)})
			stores = append(stores, store)
			storetest.Put(t, store, "large", large)
			body, err := store.Get(ctx, "large")
			if err != nil {
				t.Fatal(err)
			}
			calls.Go(func() {
				defer body.Close()
				<-frozen.Done()
				_, err := io.Copy(io.Discard, body)
				wantStall("reading a body", err)
			})
			calls.Go(func() {
				<-frozen.Done()
				_ = storetest.EveryCallFails(ctx, t, store, os.ErrDeadlineExceeded)
			})
			uploading.Add(1)
			calls.Go(func() {
				started := sync.OnceFunc(uploading.Done)
				defer started()
				wantStall("uploading parts", store.Put(ctx, "cut", hookedZeros{func() { started(); <-frozen.Done() }}, storetest.LargeSize))
			})
		}
	}
	uploading.Wait()
	for _, server := range servers {
		server.Freeze()
	}
	announceFreeze()
	calls.Wait()

	for _, server := range servers {
		server.Thaw()
	}
	for _, store := range stores {
		storetest.Put(t, store, "after", []byte("thaw"))
		storetest.WantObject(t, store, "after", []byte("thaw"))
	}
}
