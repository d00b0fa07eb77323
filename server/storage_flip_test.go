package server_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// eachFlip checks a copy of the disk for each byte of each file, with one bit of
// that byte flipped. The quick sweep takes n bytes.
func (m *machine) eachFlip(disk *faultfs.Disk, n int, check func(disk *faultfs.Disk, path string) error) {
	m.t.Helper()
	type place struct {
		name   string
		offset int
	}
	var places []place
	files := m.snapshotsOn(disk).contents()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for offset := range files[name] {
			places = append(places, place{name, offset})
		}
	}
	places = sample(places, n)
	for _, at := range places {
		flipped, b := disk.Settled(), slices.Clone(files[at.name])
		b[at.offset] ^= 1 << (at.offset % 8)
		d := m.snapshotsOn(flipped)
		d.write(at.name, b)
		if err := check(flipped, d.Path(at.name)); err != nil {
			m.t.Fatalf("with byte %d of %s flipped: %v", at.offset, at.name, err)
		}
	}
	m.t.Logf("flipped %d bytes in %d files", len(places), len(files))
}

func checkRefusal(err error, path string) error {
	if !errors.Is(err, storage.ErrDamaged) && !errors.Is(err, storage.ErrStateLost) || !strings.Contains(err.Error(), path) ||
		!strings.Contains(err.Error(), " byte ") {
		return fmt.Errorf("want a refusal by file and offset, got: %w", err)
	}
	return nil
}

func TestFlipSweepOfAServerGivesTheWholeTreeOrARefusal(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(nil).withoutBucket()
	disk := m.onFaultyDisk()
	m.config.Settings["snapCount"] = "4"
	m.start().fill("old", 4)
	m.awaitLog(`msg="wrote a snapshot"`)
	m.stop()
	m.config.Settings["snapCount"] = "1000"
	want := m.start().fill("new", 2)
	m.stop()
	m.eachFlip(disk, 20, func(disk *faultfs.Disk, path string) error {
		if err := m.servesOn(disk, want); err != nil {
			return checkRefusal(err, path)
		}
		return nil
	})
}

func TestFlipSweepOfAServerWithABucketRepairsAndShipsNoDamage(t *testing.T) {
	t.Parallel()
	m, b, disk, want := shippedOnFaultyDisk(t, nil)
	m.eachFlip(disk, 3, func(disk *faultfs.Disk, path string) error {
		twin := b.copy()
		if err := m.shipTo(twin).servesOn(disk, want); err != nil && strings.HasSuffix(path, "paddock.json") {
			return checkRefusal(err, path)
		} else if err != nil {
			return err
		}
		return m.servesOn(faultfs.New(), want)
	})
}

func TestFlipSweepOfAMemberAlwaysEndsInTheRightTree(t *testing.T) {
	t.Parallel()
	trio := newFaultyTrio(t, settings{})
	_, followers := trio.start().roles()
	p := followers[0]
	want := p.fill("kept", 2)
	p.stop()
	p.eachFlip(trio.disks[p], 4, func(disk *faultfs.Disk, _ string) error { return p.rejoins(disk, want) })
}

// JSON still parses after most flips, and "recovering" with one would count as intact.
func TestNoFlippedBitChangesTheStateUnseen(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/formats/member-state-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	m := newMachine(t, nil)
	disk := m.onFaultyDisk()
	read := func(text []byte) (storage.State, error) {
		disk := disk.Kill()
		m.versionDir().check(disk.Dir(m.config.DataDir).Mkdir("version-2"))
		m.snapshotsOn(disk).write("paddock.json", text)
		dir, err := m.openStopped(disk)
		if err != nil {
			return storage.State{}, err
		}
		defer dir.Close()
		_, err = dir.Load()
		return dir.State(), err
	}
	want := storage.State{Version: 1, Floor: 0x100000002, Trust: "recovering", AcceptedEpoch: 3, CurrentEpoch: 2}
	if got, err := read(text); got != want || err != nil {
		t.Fatalf("got %+v, %v", got, err)
	}
	for bit := range len(text) * 8 {
		flipped := slices.Clone(text)
		flipped[bit/8] ^= 1 << (bit % 8)
		if got, err := read(flipped); err == nil && got != want || err != nil && checkRefusal(err, "paddock.json") != nil {
			t.Fatalf("%q gives %+v, %v", flipped, got, err)
		}
	}
}

func TestOnlyAnOperatorRestoresATreeThatDiffersFromItsDigest(t *testing.T) {
	t.Parallel()
	b, want := newSealedBucket(t)
	latest := b.status().Timeline
	var loader tree.Loader
	_, err := b.open().Restore(t.Context(), latest, &loader)
	b.check(err)
	b.check(bucket.CutTree(loader.Tree, 0))
	next := bucket.Timeline{Identity: latest.Next(), Origin: bucket.Operator}
	bucket.StampTree(loader.Tree, next.Identity, 0)
	view := loader.Tree.Freeze()
	view.Digest++
	b.check(b.open().Create(t.Context(), next, bucket.SnapshotOf(view, true), bucket.ForkOptions{}))

	m, unchanged := b.machine(nil), b.freeze()
	m.refuses(bucket.ErrDamaged, "differs from its recorded digest", "paddock restore")
	_, abandon := b.replica(nil).startWaiting("differs from its recorded digest")
	abandon()
	b.replica(settings{"digest.enabled": "false"}).start().serves(want)
	unchanged()
	b.check(restore.Job{
		From: b.open(), To: restore.InPlace{Config: &config.Config{}},
		Dialogue: restore.Dialogue{Yes: true, Out: io.Discard, Prompt: io.Discard, Log: m.config.Logger},
	}.Run(t.Context()))
	m.start().serves(want)
}

func TestFlipSweepOfTheOnlySnapshotIsRefusedByFileAndOffset(t *testing.T) {
	t.Parallel()
	for _, compression := range []string{"", "gz", "snappy"} {
		m := newMachine(t, settings{"snapshot.compression.method": compression})
		disk := m.onFaultyDisk()
		m.start().stop()
		m.eachFlip(disk, 40, func(disk *faultfs.Disk, path string) error {
			dir, err := m.openStopped(disk)
			if err != nil {
				return err
			}
			defer dir.Close()
			loaded, err := dir.Load()
			if err != nil {
				return checkRefusal(err, path)
			} else if loaded.Tree.Digest() != tree.New().Digest() {
				return errors.New("another tree was loaded")
			}
			return nil
		})
	}
}
