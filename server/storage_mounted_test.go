package server_test

import (
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
)

// attachFunc makes a volume the version-2 of a machine's dataDir.
type attachFunc func(m *machine, volume string)

func byLink(m *machine, volume string) {
	m.versionDir().check(os.Symlink(volume, m.versionDir().Path("")))
}

// onNewVolume gives m a new dataDir, with an empty file system on its version-2.
func (m *machine) onNewVolume(how attachFunc) (volume string) {
	volume = m.t.TempDir()
	m.versionDir().check(os.Mkdir(filepath.Join(volume, "lost+found"), 0o700))
	m.replaceContainer(how, volume)
	return volume
}

// replaceContainer keeps nothing of dataDir but the volume.
func (m *machine) replaceContainer(how attachFunc, volume string) {
	m.config.DataDir = m.t.TempDir()
	how(m, volume)
}

func (b testBucket) restoreInto(path string, disk vfs.Disk) error {
	return restore.Job{
		From: b.open(), To: restore.Directory{Path: path, WithDigest: true, Disk: disk},
		Dialogue: restore.Dialogue{Yes: true, Out: io.Discard, Prompt: io.Discard, Log: slog.New(slog.DiscardHandler)},
	}.Run(b.t.Context())
}

func TestVersionDirMayBeALinkToAVolume(t *testing.T) {
	t.Parallel()
	testVolumeOnVersionDir(t, byLink)
}

func testVolumeOnVersionDir(t *testing.T, how attachFunc) {
	expectKept := func(t *testing.T, volume string, patterns ...string) {
		t.Helper()
		for _, pattern := range append(patterns, "lost+found") {
			if found, _ := filepath.Glob(filepath.Join(volume, pattern)); len(found) == 0 {
				t.Errorf("the volume has no %s", pattern)
			}
		}
	}
	t.Run("start after a restore", func(t *testing.T) {
		b := newTestBucket(t)
		m := b.machine(nil)
		volume := m.onNewVolume(how)
		want := m.start().fill("shipped", 3)
		m.stop()
		b.operatorRestores()
		m.startsWithTree(want)
		m.replaceContainer(how, volume)
		m.startsWithTree(want)
		expectKept(t, volume, "superseded-*/log.*")
	})
	t.Run("damaged member", func(t *testing.T) {
		all := newEnsemble(t, 3, 0, nil)
		p := all[0]
		volume := p.onNewVolume(how)
		want := all.start()[0].fill("written", 3)
		p.stop()
		p.versionDir().write("currentEpoch", nil)
		peers{p}.start()
		all.serve(want)
		expectKept(t, volume, "damaged-*/log.*")
	})
	t.Run("restore into it", func(t *testing.T) {
		b, want := newSealedBucket(t)
		m := newMachine(t, nil)
		volume := m.onNewVolume(how)
		b.check(b.restoreInto(m.config.DataDir, vfs.OS))
		m.replaceContainer(how, volume)
		m.startsWithTree(want)
		expectKept(t, volume)
	})
	t.Run("second server", func(t *testing.T) {
		first, second := newMachine(t, nil), newMachine(t, nil)
		second.replaceContainer(how, first.onNewVolume(how))
		first.start()
		second.refusesUntouched("is locked by another")
	})
	t.Run("initialize", func(t *testing.T) {
		m := newMachine(t, settings{"db.autocreate": "false"})
		m.onNewVolume(how)
		m.versionDir().write("initialize", nil)
		m.start().stop()
		if left := m.versionDir().names("initialize"); len(left) > 0 {
			t.Error("the marker outlived the start")
		}
	})
}

func TestServerOfTheFirstReleaseLocksTheDirectory(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil)
	lock, err := vfs.OS(m.config.DataDir).Lock("paddock.lock")
	m.versionDir().check(err)
	defer lock.Close()
	m.refusesUntouched("is locked by another")
}

// asideRig is a stopped server's disk, and the files on it.
type asideRig struct {
	*machine
	disk  *faultfs.Disk
	files map[string][]byte
}

func newAsideRig(t *testing.T, layout settings) asideRig {
	r := asideRig{machine: newMachine(t, layout)}
	r.disk = r.onFaultyDisk()
	r.start().dial().do(create("/a", ""))
	r.stop()
	r.files = r.filesIn(r.disk, "version-2")
	return r
}

// filesIn returns the files in the folders that match a pattern, in dataDir and dataLogDir.
func (r asideRig) filesIn(disk *faultfs.Disk, patterns ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, root := range []vfs.Dir{disk.Dir(r.config.DataDir), disk.Dir(r.logRoot())} {
		for _, pattern := range patterns {
			folders, err := fs.Glob(root, pattern)
			r.versionDir().check(err)
			for _, folder := range folders {
				maps.Copy(files, versionDir{disk.Dir(root.Path(folder)), r.t}.contents())
			}
		}
	}
	return files
}

// opensAllOrNone wants every file set aside and the next state in place or, unless that was promised, no change.
func (r asideRig) opensAllOrNone(c crash) error {
	dir, err := r.openStopped(c.disk)
	if err != nil {
		return err
	}
	cut := c.disk.PowerCut(0)
	inUse, aside := r.filesIn(cut, "version-2"), r.filesIn(cut, "version-2/damaged-*", "version-2.damaged-*")
	maps.DeleteFunc(inUse, func(name string, _ []byte) bool { return strings.HasPrefix(name, vfs.TempPrefix) })
	if c.acked == 0 && len(aside) == 0 && cmp.Equal(r.files, inUse) {
		return dir.Close()
	}
	if diff := cmp.Diff(r.files, aside); diff != "" || len(inUse) != 1 || dir.State().Trust != "recovering" {
		return fmt.Errorf("%d files are in use, with the state %+v; set aside (-want +got):\n%s", len(inUse), dir.State(), diff)
	}
	return dir.Close()
}

// sweepOpen crashes the opening of each disk that a crash has left.
func (r asideRig) sweepOpen(first []crash) {
	r.t.Helper()
	var second []crash
	for _, c := range first {
		var acked atomic.Int64
		acked.Store(c.acked)
		end := record(c.disk, &acked, nil)
		r.versionDir().check(r.opensAllOrNone(c))
		second = append(second, end()...)
	}
	sweep(r.t, outcomes(second), r.opensAllOrNone)
}

func TestCrashSweepOfASetAsideAndOfTheStartThatFinishesIt(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout settings) {
		r := newAsideRig(t, layout)
		dir, err := r.openStopped(r.disk)
		r.versionDir().check(err)
		var finished atomic.Int64
		end := record(r.disk, &finished, nil)
		_, err = dir.SetAsideDamaged()
		r.versionDir().check(err)
		finished.Add(1)
		crashes := end()
		for _, c := range crashes[:len(crashes)-1] {
			if !strings.Contains(c.when, "/version-2/") && !strings.Contains(c.when, "(sync directory ") {
				t.Errorf("%s is outside the volume", c.when)
			}
		}
		r.sweepOpen(outcomes(crashes))
	})
}

func TestSetAsideThatFailsIsFinishedByTheNextStart(t *testing.T) {
	t.Parallel()
	r := newAsideRig(t, nil)
	dir, err := r.openStopped(r.disk)
	r.versionDir().check(err)
	r.disk.Before(func(step faultfs.Step) error {
		if step.Op == faultfs.Rename && strings.Contains(step.Path, "/log.") {
			return syscall.EIO
		}
		return nil
	})
	if _, err := dir.SetAsideDamaged(); err == nil {
		t.Fatal("a rename failed, and the set-aside did not")
	}
	r.versionDir().check(r.opensAllOrNone(crash{disk: r.disk.Kill(), acked: 1}))
}

// These are the first release's steps. With a volume on version-2, it got no further than the commit point.
func TestCrashSweepOfFinishingASetAsideOfTheFirstRelease(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout settings) {
		const aside = "version-2.damaged-20260301T093000.123"
		r := newAsideRig(t, layout)
		disk, check := vfs.Disk(r.disk.Dir), r.versionDir().check
		var left []crash
		stopHere := func(committed int64) { left = append(left, crash{disk: r.disk.Settled(), acked: committed}) }

		pending := filepath.Join(r.config.DataDir, "pending."+aside)
		check(disk.MakeDirs(pending))
		stopHere(0)
		check(vfs.WriteFile(disk(pending), "paddock.json", []byte(`{"floor":"0","trust":"recovering","version":1}`)))
		stopHere(1)
		check(disk(r.config.DataDir).Rename("version-2", aside))
		stopHere(1)
		if r.logRoot() != r.config.DataDir {
			check(disk(r.logRoot()).Rename("version-2", aside))
			stopHere(1)
			check(disk(r.logRoot()).Mkdir("version-2"))
			stopHere(1)
		}
		r.sweepOpen(left)
		for _, c := range left {
			if _, err := c.disk.Dir(pending).Stat("."); err == nil {
				t.Errorf("%s is still there", pending)
			}
		}
	})
}
