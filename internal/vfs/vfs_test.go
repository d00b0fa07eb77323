package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var errInjected = errors.New("injected")

// faultyDir notes the steps that bear on durability, and fails the one named.
type faultyDir struct {
	Dir
	failAt string
	steps  []string
}

func (d *faultyDir) step(name string, do func() error) error {
	d.steps = append(d.steps, name)
	if name == d.failAt {
		return errInjected
	}
	return do()
}

func (d *faultyDir) Sync() error { return d.step("sync directory", d.Dir.Sync) }

func (d *faultyDir) Rename(from, to string) error {
	return d.step("rename", func() error { return d.Dir.Rename(from, to) })
}

func (d *faultyDir) OpenFile(name string, flag int) (File, error) {
	f, err := d.Dir.OpenFile(name, flag)
	return faultyFile{f, d}, err
}

type faultyFile struct {
	File
	dir *faultyDir
}

func (f faultyFile) Sync() error { return f.dir.step("sync file", f.File.Sync) }

func (f faultyFile) Close() error {
	err := f.File.Close()
	return f.dir.step("close", func() error { return err })
}

func TestWriteAtomicallyLeavesTheOldFileOrTheNew(t *testing.T) {
	for failAt, want := range map[string]string{
		"write": "old", "sync file": "old", "close": "old", "rename": "old", "sync directory": "new", "": "new",
	} {
		dir := &faultyDir{Dir: OS(t.TempDir()), failAt: failAt}
		if err := errors.Join(
			os.WriteFile(dir.Path("f"), []byte("old"), 0o600),
			os.WriteFile(dir.Path(TempPrefix+"f"), []byte("left by a crash"), 0o600),
		); err != nil {
			t.Fatal(err)
		}
		err := WriteAtomically(dir, "f", func(w io.Writer) error {
			_, err := io.WriteString(w, "new")
			return dir.step("write", func() error { return err })
		})
		got, _ := fs.ReadFile(dir, "f")
		names, _ := fs.Glob(dir, "*")
		if errors.Is(err, errInjected) != (failAt != "") || string(got) != want || len(names) != 1 {
			t.Errorf("failing at %q: %v, content %q, files %q", failAt, err, got, names)
		}
		if order := []string{"write", "sync file", "close", "rename", "sync directory"}; failAt == "" && !slices.Equal(dir.steps, order) {
			t.Errorf("steps = %q, want %q", dir.steps, order)
		}
	}
}

func TestReserveAddsZerosAndNeverCuts(t *testing.T) {
	dir := OS(t.TempDir())
	f, err := dir.OpenFile("f", os.O_RDWR|os.O_CREATE)
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.WriteString(f, "data")
	f.Reserve(100)
	f.Reserve(2)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		t.Fatal(err)
	}
	if got, err := fs.ReadFile(dir, "f"); string(got) != "data"+strings.Repeat("\x00", 96) {
		t.Errorf("got %q, %v", got, err)
	}
	if err := f.Sync(); err == nil || !strings.Contains(err.Error(), dir.Path("f")) {
		t.Errorf("a failed sync gave %v", err)
	}
}

func TestMakeDirs(t *testing.T) {
	deep := filepath.Join(t.TempDir(), "a", "b")
	file := filepath.Join(deep, "file")
	if err := errors.Join(Disk(OS).MakeDirs(deep+"/"), Disk(OS).MakeDirs(deep), os.WriteFile(file, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{file, filepath.Join(file, "below")} {
		if err := Disk(OS).MakeDirs(path); err == nil || !strings.Contains(err.Error(), file) {
			t.Errorf("MakeDirs(%s) = %v, want an error that names the file", path, err)
		}
	}
}
