package server_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/client"
)

// splitDirMachine has been written to and stopped, with its logs in a dataLogDir.
func splitDirMachine(t *testing.T) (m *machine, logs versionDir, tree map[string]client.Node) {
	root := t.TempDir()
	m = newMachine(t, settings{"dataLogDir": root})
	s := m.start().dial()
	s.do(create("/a", "one"))
	tree = s.tree()
	m.stop()
	return m, versionDirIn(t, root), tree
}

func TestDataLogDirHoldsTheLogsAndTheirMark(t *testing.T) {
	t.Parallel()
	m, logs, want := splitDirMachine(t)
	for d, files := range map[*versionDir]string{&logs: "log.1 paddock.synced", new(m.versionDir()): "paddock.json snapshot.0"} {
		if got := strings.Join(d.names("*"), " "); got != files {
			t.Errorf("%s holds %s, want %s", d.Path(""), got, files)
		}
	}
	m.startsWithTree(want)
}

func TestWrongDataLogDirIsRefusedUntilCorrected(t *testing.T) {
	t.Parallel()
	m, logs, want := splitDirMachine(t)
	dataDir, logDir := m.config.DataDir, m.config.Settings["dataLogDir"]
	for _, c := range []struct{ dataDir, logDir, want string }{
		{logDir, dataDir, logs.Path("log.1") + " is a log outside dataLogDir"},
		{logDir, t.TempDir(), logs.Path("log.1") + " is a log outside dataLogDir"},
		{t.TempDir(), dataDir, "snapshot.0 is a snapshot outside dataDir"},
		{dataDir, t.TempDir(), "has lost its logs"},
		{dataDir, dataDir, "has lost its logs"},
		{t.TempDir(), logDir, "has no snapshot"},
	} {
		m.config.DataDir, m.config.Settings["dataLogDir"] = c.dataDir, c.logDir
		m.refusesUntouched(c.want)
	}
	m.config.DataDir, m.config.Settings["dataLogDir"] = dataDir, logDir
	m.startsWithTree(want)
}

func TestSnapshotIsServedWithoutItsLogsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	m, logs, _ := splitDirMachine(t)
	logs.remove("*")
	m.refusesUntouched("delete " + m.versionDir().Path("paddock.json"))
	m.versionDir().remove("paddock.json")
	m.start().dial().do(create("/a", "again"))
}

func TestDataLogDirMayBeAnotherNameForDataDir(t *testing.T) {
	t.Parallel()
	link := filepath.Join(t.TempDir(), "link")
	m := newMachine(t, settings{"dataLogDir": link})
	m.versionDir().check(os.Symlink(m.config.DataDir, link))
	s := m.start().dial()
	s.do(create("/a", ""))
	want := s.tree()
	m.stop()
	m.startsWithTree(want)
}

func TestSecondServerIsLockedOutOfEitherDirectory(t *testing.T) {
	t.Parallel()
	first, _, want := splitDirMachine(t)
	dataDir, logDir := first.config.DataDir, first.config.Settings["dataLogDir"]
	first.start()

	second := newMachine(t, settings{"dataLogDir": logDir})
	second.refusesUntouched(logDir + " is locked by another")
	second.config.DataDir = dataDir
	second.refusesUntouched(dataDir + " is locked by another")
	first.stop()
	second.startsWithTree(want)
}

func TestDirectoriesAreCreatedOnlyWithAutocreate(t *testing.T) {
	t.Parallel()
	logDir := filepath.Join(t.TempDir(), "not", "yet")
	m := newMachine(t, settings{"dataLogDir": logDir, "datadir.autocreate": "false"})
	// dataDir itself exists, like a mount point without its volume.
	for _, d := range []versionDir{m.versionDir(), versionDirIn(t, logDir)} {
		m.refusesUntouched(d.Path("") + " is missing and datadir.autocreate is false")
		d.check(os.MkdirAll(d.Path(""), 0o750))
	}
	m.start().stop()

	m = newMachine(t, nil)
	m.config.DataDir = filepath.Join(t.TempDir(), "not", "yet")
	m.start().dial().do(create("/a", ""))
}

func TestInitializeFileAllowsOneEmptyStart(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"db.autocreate": "false"})
	d, marker := m.versionDir(), filepath.Join(m.config.DataDir, "initialize")
	m.refusesUntouched("db.autocreate is false", marker)

	d.check(os.WriteFile(marker, nil, 0o640))
	s := m.start().dial()
	if _, err := os.Stat(marker); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the marker outlived the start: %v", err)
	}
	s.do(create("/a", ""))
	want := s.tree()
	m.stop()
	m.startsWithTree(want)

	d.remove("*")
	m.refusesUntouched("db.autocreate is false")
}

func TestFirstStartThatFailsAtAnySyncCanBeRepeated(t *testing.T) {
	t.Parallel()
	for failAt := 1; ; failAt++ {
		m, syncs := newMachine(t, nil), 0
		m.beforeFileSync(func(string) error {
			if syncs++; syncs == failAt {
				return syscall.ENOSPC
			}
			return nil
		})
		err := m.tryStart(t.Context())
		if err == nil && failAt > 1 {
			return
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("with sync %d failing: got %v, want ENOSPC", failAt, err)
		}
		m.start().dial().do(create("/a", ""))
	}
}
