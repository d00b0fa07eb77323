package dirstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

const powerCuts = 8

type contents = map[string][]byte

// change is a call to the store. A nil body deletes.
type change struct {
	key      string
	body     []byte
	isCreate bool
}

var changes = []change{
	{"a/b/first", storetest.Random(1500), true},
	{"a/b/second", storetest.Random(700), true},
	{"a/c/head", storetest.Random(600), false},
	{"a/c/head", storetest.Random(2000), false},
	{"top", []byte{}, true},
	{"a/b/first", nil, false},
}

// apply takes ErrExists for success, as a shipper does that finds its own object.
func (c change) apply(ctx context.Context, store *Store) error {
	switch {
	case c.body == nil:
		return store.Delete(ctx, c.key)
	case !c.isCreate:
		return store.Put(ctx, c.key, bytes.NewReader(c.body), int64(len(c.body)))
	}
	if err := store.Create(ctx, c.key, c.body); !errors.Is(err, objectstore.ErrExists) {
		return err
	}
	return nil
}

func (c change) after(before contents) contents {
	after := maps.Clone(before)
	if after[c.key] = c.body; c.body == nil {
		delete(after, c.key)
	}
	return after
}

func storeOn(disk *faultfs.Disk) *Store { return &Store{"/bucket", disk.OpenTree} }

func newDisk(t *testing.T) *faultfs.Disk {
	disk := faultfs.New()
	must(t, vfs.Disk(disk.Dir).MakeDirs("/bucket"))
	return disk
}

// survives returns an error unless each power cut leaves one of the allowed contents.
func survives(t *testing.T, disk *faultfs.Disk, allowed ...contents) error {
	for seed := range uint64(powerCuts) {
		store, got := storeOn(disk.PowerCut(seed)), contents{}
		objects, err := store.List(t.Context(), "")
		must(t, err)
		for _, object := range objects {
			body, err := store.Get(t.Context(), object.Key)
			must(t, err)
			got[object.Key], err = io.ReadAll(body)
			must(t, err)
		}
		if !maps.EqualFunc(got, allowed[0], bytes.Equal) && !maps.EqualFunc(got, allowed[len(allowed)-1], bytes.Equal) {
			return fmt.Errorf("power cut %d leaves %v", seed, objects)
		}
	}
	return nil
}

// crashAtEveryStep makes the changes, and returns what crashes would have lost. It leaves out syncs of the kind forgotten.
func crashAtEveryStep(t *testing.T, forgotten faultfs.Op) (losses []error) {
	disk, before := newDisk(t), contents{}
	note := func(when any, err error) {
		if err != nil {
			losses = append(losses, fmt.Errorf("%v: %w", when, err))
		}
	}
	for _, c := range changes {
		after := c.after(before)
		disk.Before(func(step faultfs.Step) error {
			note(step, survives(t, disk, before, after))
			restarted := disk.Kill()
			must(t, c.apply(t.Context(), storeOn(restarted)))
			note(fmt.Sprint("a retry after a kill at ", step), survives(t, restarted, after))
			if step.Op == forgotten {
				return faultfs.ErrSkipSync
			}
			return nil
		})
		must(t, c.apply(t.Context(), storeOn(disk)))
		note("after "+c.key, survives(t, disk, after))
		before = after
	}
	return losses
}

func TestCrashLeavesWholeObjectsAndAllThatWasAcknowledged(t *testing.T) {
	must(t, errors.Join(crashAtEveryStep(t, "")...))
	for _, sync := range []faultfs.Op{faultfs.Sync, faultfs.SyncDir} {
		if crashAtEveryStep(t, sync) == nil {
			t.Errorf("no loss shows without any %s", sync)
		}
	}
}

func TestRetryAfterAnIOErrorAtAnyStepIsDurable(t *testing.T) {
	disk, before := newDisk(t), contents{}
	for _, c := range changes {
		after := c.after(before)
		for failAt, steps := 1, 1; failAt <= steps; failAt++ {
			failing := disk.Kill()
			steps = 0
			failing.Before(func(faultfs.Step) error {
				if steps++; steps == failAt {
					return syscall.EIO
				}
				return nil
			})
			if err := c.apply(t.Context(), storeOn(failing)); err != nil {
				must(t, survives(t, failing, before, after))
				must(t, c.apply(t.Context(), storeOn(failing)))
			}
			if err := survives(t, failing, after); err != nil {
				t.Errorf("%s, with step %d failing: %v", c.key, failAt, err)
			}
		}
		must(t, c.apply(t.Context(), storeOn(disk)))
		before = after
	}
}
