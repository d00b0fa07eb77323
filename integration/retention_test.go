//go:build interop

package integration

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

type flushResult struct{ Zxid bucket.Zxid }

func TestRetentionKeepsMinIOSmallAndRestorable(t *testing.T) {
	t.Parallel()
	store := rig.StartMinIO(t)
	for _, driver := range storeDrivers {
		t.Run(driver, func(t *testing.T) {
			server := store.NewPaddock(t, treeSettings(rig.Settings{"bucket.driver": driver})).Start()
			writeVariety(t, connectZk(t, server.Addr), "/first")
			wantRestore(t, server)
			for _, root := range []string{"/second", "/third"} {
				writeVariety(t, connectZk(t, server.Addr), root)
			}
			server.Stop()
			if plan := bucketCommand[bucket.PurgePlan](t, server, "purge", "--dry-run"); len(plan.Deletions) > 0 {
				t.Fatalf("the default policy would delete %+v", plan.Deletions)
			}

			server.Settings["bucket.retain"] = "500ms"
			conn := server.Start().Dial()
			server.Await("the shipper to purge all that came before", func() error {
				written := mustDo(t, conn, proto.Request{Op: proto.OpSetData, Path: "/first", Version: proto.AnyVersion})
				if status := bucketStatus(t, server); status.Snapshots > 4 || written.Zxid-int64(status.Restorable[0].From.Zxid) > 50 {
					return fmt.Errorf("the bucket has %+v", status)
				}
				return nil
			})
			bucketName, prefix, _ := strings.Cut(strings.TrimPrefix(server.Settings["bucket.url"], "s3://"), "/")
			for object := range store.Client.ListObjects(t.Context(), bucketName, minio.ListObjectsOptions{Prefix: prefix + "/1/", Recursive: true}) {
				t.Errorf("the first timeline still has %s (%v)", object.Key, object.Err)
			}
			if v := bucketCommand[bucket.Verification](t, server, "verify"); !v.Complete || v.Timeline != 2 {
				t.Errorf("the bucket verifies as %+v", v)
			}
			wantRestore(t, server)
		})
	}
}

func TestFlippedByteInMinIOFailsVerifyUntilTheShipperRepairsIt(t *testing.T) {
	store := rig.StartMinIO(t)
	server := store.NewPaddock(t, treeSettings(rig.Settings{"snapCount": "100000"})).Start()
	writeVariety(t, connectZk(t, server.Addr), "/kept")
	server.Stop()
	bucketCommand[bucket.Verification](t, server, "verify")

	bucketName, prefix, _ := strings.Cut(strings.TrimPrefix(server.Settings["bucket.url"], "s3://"), "/")
	first := <-store.Client.ListObjects(t.Context(), bucketName, minio.ListObjectsOptions{Prefix: prefix + "/1/logs/"})
	body, err := store.Client.GetObject(t.Context(), bucketName, first.Key, minio.GetObjectOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)-10] ^= 1
	if _, err := store.Client.PutObject(t.Context(), bucketName, first.Key, bytes.NewReader(data), first.Size, minio.PutObjectOptions{}); err != nil {
		t.Fatal(err)
	}
	output, err := server.Command("bucket", "verify")
	if err == nil || !strings.Contains(output, strings.TrimPrefix(first.Key, prefix+"/")) || !strings.Contains(output, "CANNOT be restored") {
		t.Fatalf("got %v, want a failure that names %s:\n%s", err, first.Key, output)
	}

	server.Settings["bucket.verifyInterval"] = "200ms"
	server.Start().AwaitMetric("zk_bucket_verify_state", "ok")
	bucketCommand[bucket.Verification](t, server, "verify")
	wantRestore(t, server)
}

func TestFlushWaitsForMinIO(t *testing.T) {
	store := rig.StartMinIO(t)
	server := store.NewPaddock(t, treeSettings(rig.Settings{"bucket.shipInterval": "1h"})).Start()
	writeVariety(t, connectZk(t, server.Addr), "/kept")
	want := readTree(t, server)

	store.Freeze()
	if output, err := server.Command("bucket", "flush", "--timeout", "500ms"); err == nil || !strings.Contains(output, "not flushed within 500ms") {
		t.Errorf("got %v from a frozen bucket:\n%s", err, output)
	}
	store.Thaw()
	bucketCommand[flushResult](t, server, "flush")
	server.Wipe()
	server.Start()
	got := readTree(t, server)
	for path := range want.withoutEphemerals(0) {
		if _, ok := got[path]; !ok {
			t.Errorf("%s was not flushed", path)
		}
	}
}

// The shipper has no client port, and only its own zoo.cfg names it.
func TestFlushOfAnApacheEnsembleReachesItsObserver(t *testing.T) {
	e := rig.NewEnsemble(t, rig.Apache, 3, nil)
	leader := e.Start(e.Members...)
	observer := e.AddUnlistedObserver(rig.Paddock)
	delete(observer.Settings, "clientPort")
	delete(observer.Settings, "clientPortAddress")
	observer.Settings["bucket.shipInterval"] = "1h"
	store := rig.StartMinIO(t)
	store.Attach(store.NewBucket(t), observer.Server)
	observer.Launch()

	follower := e.Except(leader, observer)[0]
	for range 2 { // The first may be served by the timeline's base.
		written := mustDo(t, leader.Dial(), proto.Request{Op: proto.OpSetData, Path: "/", Version: proto.AnyVersion})
		flushed := bucketCommand[flushResult](t, observer.Server, "flush", "--server", follower.Addr)
		if v := bucketCommand[bucket.Verification](t, observer.Server, "verify"); int64(flushed.Zxid) < written.Zxid || v.Tip < flushed.Zxid {
			t.Errorf("%#x was committed, %s flushed, and the bucket verifies as %+v", written.Zxid, flushed.Zxid, v)
		}
	}
}
