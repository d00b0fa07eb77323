//go:build interop

package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/await"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/objectstore/archive"
	"github.com/paddock-zk/paddock/wal"
)

func TestEnsembleBucketHasOneHistoryAfterLeadersAreKilled(t *testing.T) {
	const kills = 12
	e := newEnsemble(t, rig.Paddock, 3)
	bucket := newSharedBucket(t, e.Members...)
	load := startWorkload(t, e)
	for kill := range kills {
		leader := e.AwaitLeader()
		if kill%3 == 0 { // The other leaders may die before they have shipped anything.
			awaitOnlyShipper(t, e, leader)
			writeVariety(t, load.residents[0].conn, fmt.Sprint("/kill", kill))
		}
		leader.Kill()
		load.writes.Await(1)
		e.Start(leader)
		load.wantCarriesOn()
	}
	load.finish()
	awaitOnlyShipper(t, e, e.AwaitLeader())
	if epochs := bucket.wantCopyOf(load); epochs <= kills {
		t.Errorf("the bucket holds %d epochs after %d kills", epochs, kills)
	}
}

// The voters are neither restarted nor reconfigured: only the observer's own zoo.cfg names it.
func TestEnsembleOfApacheIsBackedUpByAnUnlistedObserver(t *testing.T) {
	e := newEnsemble(t, rig.Apache, 3)
	load := startWorkload(t, e)
	writeVariety(t, load.residents[0].conn, "/before")
	epoch, connections, config := e.Epoch(), load.history.Connections(), readConfigZnode(t, e.AwaitLeader())

	observer := e.AddUnlistedObserver(rig.Paddock)
	delete(observer.Settings, "clientPort")
	delete(observer.Settings, "clientPortAddress")
	bucket := newSharedBucket(t, observer)
	observer.Launch()
	bucket.awaitCommitted(e)
	if _, err := observer.Status(); err == nil {
		t.Error("the observer has a client port")
	}
	observer.Kill()
	load.wantCarriesOn()
	observer.Launch()
	bucket.awaitCommitted(e)
	if now := load.history.Connections(); e.Epoch() != epoch || !slices.Equal(now, connections) {
		t.Errorf("the observer took the epoch from %d to %d, and connections from %d to %d", epoch, e.Epoch(), connections, now)
	}
	if now := readConfigZnode(t, e.AwaitLeader()); !bytes.Equal(now.Data, config.Data) {
		t.Errorf("the voters' configuration became %q", now.Data)
	}

	leader := e.AwaitLeader()
	leader.Kill()
	load.wantCarriesOn()
	e.Start(leader)
	writeVariety(t, load.residents[0].conn, "/after")
	load.finish()
	t.Logf("the observer was synced by %s", observer.Syncs())
	bucket.wantCopyOf(load)
}

func awaitOnlyShipper(t *testing.T, e *rig.Ensemble, shipper *rig.Member) {
	t.Helper()
	await.Until(t, "one shipper", func() error {
		for _, m := range e.Answering() {
			want := "standby"
			if m == shipper {
				want = "shipping"
			}
			if state := m.Metric("zk_bucket_state"); state != want {
				return fmt.Errorf("%s is %s, want %s", m, state, want)
			}
		}
		return nil
	})
	if gaps := shipper.Metric("zk_bucket_gaps"); gaps != "0" {
		t.Fatalf("%s reports %s gaps", shipper, gaps)
	}
}

// sharedBucket is where members ship.
type sharedBucket struct {
	t     *testing.T
	store *rig.MinIO
	name  string
	// spare is a standalone server with an empty disk, which restores from the bucket when it starts.
	spare *rig.Server
}

func newSharedBucket(t *testing.T, members ...*rig.Member) *sharedBucket {
	store := rig.StartMinIO(t)
	b := &sharedBucket{t: t, store: store, name: store.NewBucket(t), spare: rig.NewPaddock(t, treeSettings(nil))}
	store.Attach(b.name, b.spare)
	for _, m := range members {
		m.Settings["bucket.shipInterval"] = "100ms"
		store.Attach(b.name, m.Server)
	}
	return b
}

// awaitCommitted waits until the bucket holds all that e has committed by now.
func (b *sharedBucket) awaitCommitted(e *rig.Ensemble) (status archive.Status) {
	b.t.Helper()
	leader, err := e.AwaitLeader().Status()
	if err != nil {
		b.t.Fatal(err)
	}
	await.Until(b.t, "the bucket to catch up", func() error {
		if len(b.keys("timelines")) == 0 {
			return errors.New("it has no timeline")
		}
		if status = bucketStatus(b.t, b.spare); int64(status.Tip.Zxid) < leader.Zxid || !status.Complete {
			return fmt.Errorf("%#x is committed, and the bucket has %+v", leader.Zxid, status)
		}
		return nil
	})
	return status
}

// wantCopyOf loses all machines of a finished workload, and checks that the
// bucket's first snapshot and its segments lead to the ensemble's tree. It
// returns how many epochs they span.
func (b *sharedBucket) wantCopyOf(load *workload) (epochs int) {
	b.t.Helper()
	e := load.ensemble
	want := readTree(b.t, e.AwaitLeader().Server)
	status := b.awaitCommitted(e)
	for _, m := range e.Members {
		m.Wipe()
	}
	if status.Timeline.Timeline != 1 || len(status.Restorable) != 1 || status.Restorable[0].From.Zxid != status.Timeline.Base {
		b.t.Fatalf("the history is broken: %+v", status)
	}
	epochs = b.wantSegmentsAgree()

	for _, key := range b.keys("snapshots")[1:] {
		if err := b.store.Client.RemoveObject(b.t.Context(), b.name, key, minio.RemoveObjectOptions{}); err != nil {
			b.t.Fatal(err)
		}
	}
	b.spare.Start()
	load.writes.Audit(b.spare.Dial())
	load.history.Check(b.spare.Dial())
	wantTree(b.t, b.spare, want.withoutEphemerals(int64(bucketStatus(b.t, b.spare).Timeline.Base)))
	return epochs
}

// wantSegmentsAgree reads even the segments that a restore would pass over, and
// looks for a transaction that has two successors. It returns how many epochs they span.
func (b *sharedBucket) wantSegmentsAgree() int {
	b.t.Helper()
	successors, epochs := map[int64]wal.Record{}, map[int64]bool{}
	for _, key := range b.keys("logs") {
		var last int64
		if _, err := fmt.Sscanf(path.Base(key), "%x-", &last); err != nil {
			b.t.Fatalf("%s: %v", key, err)
		}
		for _, record := range b.readSegment(key) {
			if other, ok := successors[last]; ok && !bytes.Equal(other, record) || !zxid.Follows(last, record.Zxid()) {
				b.t.Fatalf("%s has %#x after %#x, and another segment has %x there", key, record.Zxid(), last, other)
			}
			successors[last], last = record, record.Zxid()
			epochs[zxid.Epoch(last)] = true
		}
	}
	b.t.Logf("the bucket holds %d transactions, of the epochs %d", len(successors), slices.Sorted(maps.Keys(epochs)))
	return len(epochs)
}

func (b *sharedBucket) readSegment(key string) (records []wal.Record) {
	b.t.Helper()
	object, err := b.store.Client.GetObject(b.t.Context(), b.name, key, minio.GetObjectOptions{})
	if err != nil {
		b.t.Fatal(err)
	}
	defer object.Close()
	plain, err := zstd.NewReader(object)
	if err != nil {
		b.t.Fatal(err)
	}
	defer plain.Close()
	for log := wal.NewReader(plain, 0); ; {
		record, err := log.Next()
		if errors.Is(err, io.EOF) {
			return records
		} else if err != nil {
			b.t.Fatalf("%s: %v", key, err)
		}
		records = append(records, slices.Clone(record))
	}
}

// keys lists the objects in the folders of this name, in the order of history.
func (b *sharedBucket) keys(folder string) (keys []string) {
	b.t.Helper()
	for object := range b.store.Client.ListObjects(b.t.Context(), b.name, minio.ListObjectsOptions{Recursive: true}) {
		if object.Err != nil {
			b.t.Fatal(object.Err)
		}
		if strings.Contains(object.Key, "/"+folder+"/") {
			keys = append(keys, object.Key)
		}
	}
	return keys
}
