//go:build interop

package integration

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/azurestore"
	"github.com/paddock-zk/paddock/objectstore/gcsstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

// cloud is an emulator, with its driver.
type cloud struct {
	*rig.Emulator
	driver func(ctx context.Context, endpoint, bucket, prefix string) (objectstore.Store, error)
}

func eachCloud(t *testing.T, check func(*testing.T, cloud)) {
	t.Parallel()
	t.Run("gs", func(t *testing.T) {
		t.Parallel()
		check(t, cloud{rig.StartFakeGCS(t), func(ctx context.Context, endpoint, bucket, prefix string) (objectstore.Store, error) {
			return gcsstore.Open(ctx, gcsstore.Config{Endpoint: endpoint, Bucket: bucket, Prefix: prefix})
		}})
	})
	t.Run("azblob", func(t *testing.T) {
		t.Parallel()
		check(t, cloud{rig.StartAzurite(t), func(ctx context.Context, endpoint, bucket, prefix string) (objectstore.Store, error) {
			return azurestore.Open(ctx, azurestore.Config{
				Endpoint: endpoint, Container: bucket, Prefix: prefix, Account: rig.AzuriteAccount, Key: rig.AzuriteKey,
			})
		}})
	})
}

func (c cloud) open(t *testing.T, bucket, prefix string) objectstore.Store {
	t.Helper()
	store, err := c.driver(t.Context(), c.Endpoint, bucket, prefix)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// The checks share one emulator, since Azurite takes seconds to start.
func TestClouds(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		t.Run("Acceptance", func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) objectstore.Store { return c.open(t, c.NewBucket(t), "some/prefix") })
		})
		for name, check := range map[string]func(*testing.T){
			"AbsentBucket":                 c.absentBucket,
			"DownloadResumes":              c.downloadResumes,
			"FetchesRanges":                c.fetchesRanges,
			"PrefixIsAFolder":              c.prefixIsAFolder,
			"StartsListingAtAKey":          c.startsListingAtAKey,
			"WipedServerComesBack":         c.wipedServerComesBack,
			"EnsembleLosesEveryDisk/async": func(t *testing.T) { c.ensembleLosesEveryDisk(t, "async") },
			"EnsembleLosesEveryDisk/sync":  func(t *testing.T) { c.ensembleLosesEveryDisk(t, "sync") },
		} {
			t.Run(name, check)
		}
	})
}

func (c cloud) absentBucket(t *testing.T) {
	store := c.open(t, "absent", "")
	_ = storetest.EveryCallFails(t.Context(), t, store, objectstore.ErrNoBucket)
	large := make([]byte, storetest.LargeSize)
	wantZkError(t, store.Put(t.Context(), "large", bytes.NewReader(large), storetest.LargeSize), objectstore.ErrNoBucket)
}

func (c cloud) downloadResumes(t *testing.T) {
	bucket, data := c.NewBucket(t), storetest.Random(250_000)
	storetest.Put(t, c.open(t, bucket, ""), "key", data)
	proxied, requests := cutAnswers(t, c.Endpoint, 100_000)
	store, err := c.driver(t.Context(), proxied, bucket, "")
	wantZkError(t, err, nil)
	storetest.WantObject(t, store, "key", data)
	if requests.Load() != 3 {
		t.Errorf("the download took %d requests, want 3", requests.Load())
	}
}

func (c cloud) prefixIsAFolder(t *testing.T) {
	bucket := c.NewBucket(t)
	storetest.Put(t, c.open(t, bucket, "a/bc"), "theirs", nil)
	storetest.Put(t, c.open(t, bucket, "/a/b/"), "ours", nil)
	storetest.WantKeys(t, c.open(t, bucket, ""), "", "a/b/ours", "a/bc/theirs")
	// The suite lets a store keep silent about the time.
	if got, err := c.open(t, bucket, "a/b").List(t.Context(), ""); err != nil || len(got) != 1 || got[0].Key != "ours" || got[0].Modified.IsZero() {
		t.Errorf("List = %v, %v; want only ours, with its time", got, err)
	}
}

func (c cloud) wipedServerComesBack(t *testing.T) {
	server := rig.NewPaddock(t, treeSettings(nil))
	c.Attach(c.NewBucket(t), server)
	server.Start().AwaitMetric("zk_bucket_conditional_writes", "yes")
	server.AwaitMetric("zk_bucket_access", "ok")
	writeVariety(t, connectZk(t, server.Addr), "/root")
	wantRestore(t, server)
	mustRun(t, server, "bucket", "verify")
	wantSoundStore(t, server)
}

func (c cloud) ensembleLosesEveryDisk(t *testing.T, durability string) {
	e := rig.NewEnsemble(t, rig.Paddock, 3, treeSettings(rig.Settings{"bucket.durability": durability, "bucket.maxPutsPerSecond": "1000"}))
	bucket := c.NewBucket(t)
	for _, m := range e.Members {
		c.Attach(bucket, m.Server)
		if durability == "sync" {
			m.Settings["bucket.shipInterval"] = "1h" // Only the wait for each write may save it.
		}
	}
	leader := e.Start(e.Members...)
	conn := leader.Dial()
	for i := range 10 {
		create(t, conn, fmt.Sprint("/kept", i), proto.Persistent)
	}
	want := readTree(t, leader.Server)
	create(t, conn, "/lock", proto.Ephemeral)
	if durability == "async" {
		awaitShipped(t, leader.Server)
	}

	wipe(e.Members...)
	leader = e.Start(e.Members...)
	got := readTree(t, leader.Server)
	if _, isKept := got["/lock"]; isKept != (durability == "sync") {
		t.Errorf("under %s, whether the ephemeral survived is %t", durability, isKept)
	}
	delete(got, "/lock")
	got["/"] = want["/"] // The lock has changed its Stat.
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the tree differs (-want +got):\n%s", diff)
	}
	if durability == "sync" {
		conn = moveSession(t, conn, leader)
	} else {
		_, err := client.Dial(t.Context(), leader.Addr, conn.Resume())
		wantZkError(t, err, client.ErrSessionExpired)
		conn = leader.Dial()
	}
	create(t, conn, "/after", proto.Persistent)
	awaitShipped(t, leader.Server)
}

func TestAzuriteRefusesAWrongKey(t *testing.T) {
	t.Parallel()
	server, key := rig.StartAzurite(t), base64.StdEncoding.EncodeToString([]byte("mistyped"))
	store, err := azurestore.Open(t.Context(), azurestore.Config{Endpoint: server.Endpoint, Container: server.NewBucket(t), Account: rig.AzuriteAccount, Key: key})
	if err != nil {
		t.Fatal(err)
	}
	err = storetest.EveryCallFails(t.Context(), t, store, objectstore.ErrDenied)
	if text := fmt.Sprint(err); strings.Contains(text, key) || !strings.Contains(text, "check the account's") {
		t.Errorf("want a remedy and no secret, got: %v", err)
	}
}

// The emulator freezes under every kind of call at once, so that the test waits only one timeout.
func TestCloudDriversOutliveFrozenServer(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		store := c.open(t, c.NewBucket(t), "")
		storetest.Put(t, store, "large", bytes.Repeat([]byte("more than the sockets hold"), 2<<20))
		body, err := store.Get(t.Context(), "large")
		if err != nil {
			t.Fatal(err)
		}
		defer body.Close()

		c.Pause()
		var (
			calls           sync.WaitGroup
			readErr, putErr error
		)
		calls.Go(func() { _, readErr = io.Copy(io.Discard, body) })
		calls.Go(func() { putErr = store.Put(t.Context(), "cut", hookedZeros{func() {}}, storetest.LargeSize) })
		_ = storetest.EveryCallFails(t.Context(), t, store, os.ErrDeadlineExceeded)
		calls.Wait()
		if !errors.Is(readErr, os.ErrDeadlineExceeded) || !errors.Is(putErr, os.ErrDeadlineExceeded) {
			t.Errorf("a read got %v and a large upload %v, want stalls", readErr, putErr)
		}

		c.Resume()
		storetest.Put(t, store, "after", []byte("thaw"))
		storetest.WantObject(t, store, "after", []byte("thaw"))
	})
}
