package faultfs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/vfs"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, d *Disk, name string) vfs.File {
	f, err := d.Dir("/").OpenFile(name, os.O_RDWR|os.O_CREATE)
	check(t, err)
	return f
}

func write(f vfs.File, text string) error {
	_, err := f.Write([]byte(text))
	return err
}

// sectors shows the first byte of each sector of /f.
func sectors(d *Disk) (shown string) {
	b, _ := fs.ReadFile(d.Dir("/"), "f")
	for sector := range slices.Chunk(b, sectorSize) {
		shown += string(max(sector[0], '0'))
	}
	return shown
}

func expectOutcomes(t *testing.T, d *Disk, show func(*Disk) string, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(200) {
		seen[show(d.PowerCut(seed))] = true
		if a, b := show(d.PowerCut(seed)), show(d.Kill().PowerCut(seed)); a != b {
			t.Fatalf("seed %d gives %q, and %q on a copy", seed, a, b)
		}
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Errorf("power cuts leave %q, want %q", got, want)
	}
}

func TestPowerCutKeepsAnyMixOfUnsyncedSectors(t *testing.T) {
	d := New()
	f := create(t, d, "f")
	check(t, d.Dir("/").Sync(), write(f, strings.Repeat("a", sectorSize)), f.Sync(), write(f, strings.Repeat("b", 2*sectorSize)))
	expectOutcomes(t, d, sectors, "a", "a0b", "ab", "abb")
	check(t, f.Sync())
	expectOutcomes(t, d, sectors, "abb")
}

func TestPowerCutKeepsTheOrderOfChangesToOneNameOnly(t *testing.T) {
	d := New()
	names := func(d *Disk) string {
		found, _ := fs.Glob(d.Dir("/"), "*")
		return strings.Join(found, "")
	}
	create(t, d, "a")
	create(t, d, "x")
	check(t, d.Dir("/").Rename("a", "b"))
	expectOutcomes(t, d, names, "", "a", "ax", "b", "bx", "x")
	check(t, d.Dir("/").Sync(), d.Dir("/").Remove("x"))
	expectOutcomes(t, d, names, "b", "bx")
}

func TestWhatAFailedSyncDroppedReadsBackUntilThePowerGoes(t *testing.T) {
	d := New()
	f := create(t, d, "f")
	check(t, d.Dir("/").Sync(), write(f, "a"))
	d.Before(func(Step) error { return syscall.EIO })
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("got %v, want EIO", err)
	}
	d.Before(nil)
	check(t, f.Sync())
	if got := sectors(d.Kill()); got != "a" {
		t.Errorf("after a kill, got %q", got)
	}
	expectOutcomes(t, d, sectors, "0")
}
