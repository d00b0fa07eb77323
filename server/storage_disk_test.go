package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// versionDir is the version-2 of a dataDir or dataLogDir. Its methods fail the
// test on any error.
type versionDir struct {
	vfs.Dir
	t *testing.T
}

func versionDirIn(t *testing.T, root string) versionDir {
	return versionDir{vfs.OS(filepath.Join(root, "version-2")), t}
}

func (m *machine) versionDir() versionDir { return versionDirIn(m.t, m.config.DataDir) }

func (d versionDir) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d versionDir) read(name string) []byte {
	d.t.Helper()
	b, err := fs.ReadFile(d, name)
	d.check(err)
	return b
}

func (d versionDir) write(name string, b []byte) {
	d.t.Helper()
	if _, err := d.Stat("."); err != nil {
		d.check(os.MkdirAll(d.Path(""), 0o750))
	}
	f, err := d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	d.check(err)
	_, err = f.Write(b)
	d.check(errors.Join(err, f.Close()))
}

func (d versionDir) flip(name string, offset int) {
	d.t.Helper()
	b := d.read(name)
	b[offset] ^= 0x55
	d.write(name, b)
}

func (d versionDir) cut(name string, size int) { d.write(name, d.read(name)[:size]) }

// names leaves out the lock file and folders.
func (d versionDir) names(pattern string) []string {
	d.t.Helper()
	names, err := fs.Glob(d, pattern)
	d.check(err)
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := d.Stat(name)
		return name == "paddock.lock" || err == nil && info.IsDir()
	})
}

func (d versionDir) remove(patterns ...string) {
	d.t.Helper()
	for _, pattern := range patterns {
		if len(d.names(pattern)) == 0 {
			d.t.Fatalf("no file matches %s", pattern)
		}
		for _, name := range d.names(pattern) {
			d.check(d.Remove(name))
		}
	}
}

func (d versionDir) contents() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range d.names("*") {
		files[name] = d.read(name)
	}
	return files
}

func (d versionDir) snapshots() []snapshot.File {
	files, err := snapshot.List(d)
	d.check(err)
	return files
}

func (d versionDir) logs() []wal.File {
	files, err := wal.List(d)
	d.check(err)
	return files
}

// bounds returns the offset of each record in a log, and then that of their end.
func (d versionDir) bounds(name string) []int {
	f, err := d.Open(name)
	d.check(err)
	defer f.Close()
	offsets := []int{len(wal.AppendHeader(nil))}
	for reader := wal.NewReader(f, 0); ; {
		if _, err := reader.Next(); err != nil {
			return offsets
		}
		offsets = append(offsets, int(reader.Offset()))
	}
}

// syncHookDir calls beforeSync with the name of each file that is to be synced.
type syncHookDir struct {
	vfs.Dir
	beforeSync func(name string) error
}

func (m *machine) beforeFileSync(hook func(name string) error) {
	m.openDir = func(path string) vfs.Dir { return syncHookDir{vfs.OS(path), hook} }
}

func (d syncHookDir) OpenFile(name string, flag int) (vfs.File, error) {
	f, err := d.Dir.OpenFile(name, flag)
	return syncHookFile{f, name, d.beforeSync}, err
}

type syncHookFile struct {
	vfs.File
	name       string
	beforeSync func(name string) error
}

func (f syncHookFile) Sync() error {
	if err := f.beforeSync(f.name); err != nil {
		return err
	}
	return f.File.Sync()
}

// createNumbered makes count znodes of size bytes, one transaction at a time.
func (s session) createNumbered(prefix string, count, size int) {
	s.t.Helper()
	for i := range count {
		s.do(create(fmt.Sprint(prefix, i), strings.Repeat("x", size)))
	}
}

// startsWithTree starts the server, compares its tree, and stops it.
func (m *machine) startsWithTree(want map[string]client.Node) {
	m.t.Helper()
	if diff := cmp.Diff(want, m.start().dial().tree()); diff != "" {
		m.t.Fatalf("tree (-want +got):\n%s", diff)
	}
	m.stop()
}

// refusesUntouched checks that a start fails with each of the phrases, and
// changes no file in dataDir's version-2. So does a second, as a supervisor makes.
func (m *machine) refusesUntouched(phrases ...string) {
	m.t.Helper()
	before := m.versionDir().contents()
	for range 2 {
		err := m.tryStart(m.t.Context())
		for _, phrase := range phrases {
			if err == nil || !strings.Contains(err.Error(), phrase) {
				m.t.Fatalf("start: got %v, want an error with %q", err, phrase)
			}
		}
		if diff := cmp.Diff(before, m.versionDir().contents()); diff != "" {
			m.t.Fatalf("a refused start changed files (-before +after):\n%s", diff)
		}
	}
}

// dropFromState deletes fields from paddock.json, and with them its checksum, which is optional.
func (d versionDir) dropFromState(names ...string) {
	var fields map[string]json.RawMessage
	d.check(json.Unmarshal(d.read("paddock.json"), &fields))
	for _, name := range append(names, "checksum") {
		delete(fields, name)
	}
	d.check(vfs.WriteFile(d, "paddock.json", must(json.Marshal(fields))))
}
