// Package storetest is the acceptance suite that every [objectstore.Store] passes.
// A driver, in this module or any other, runs it from a test of its own:
//
//	func TestAcceptance(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) objectstore.Store { return mystore.Open(newEmptyPrefix(t)) })
//	}
//
// The checks run in parallel, so each store must be separate from the others. Call
// [EveryCallFails] too, on a store whose bucket is absent and on one with bad credentials.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/objectstore"
)

// LargeSize is enough to make the drivers upload in parts, the last one short.
const LargeSize = 17<<20 + 1

// Quirks are the ways in which a real store is known to depart from the
// contract, at no harm to Paddock. The zero value has none.
type Quirks struct {
	// ReadsFolders says that Get takes a folder for an empty object.
	ReadsFolders bool
	// QueuesRivals says that writes to one key wait seconds for each other, so
	// that the last of many would stall.
	QueuesRivals bool
}

// Run checks the contract of [objectstore.Store]. Each call of open returns an empty store.
func Run(t *testing.T, open func(*testing.T) objectstore.Store) { Quirks{}.Run(t, open) }

// Run is [Run] for a store with these quirks.
func (q Quirks) Run(t *testing.T, open func(*testing.T) objectstore.Store) {
	for name, check := range map[string]func(*testing.T, objectstore.Store){
		"RoundTrip":          roundTrip,
		"LargeObject":        largeObject,
		"Ranges":             ranges,
		"ShortBody":          shortBody,
		"OddKeys":            oddKeys,
		"InvalidKeys":        invalidKeys,
		"NotFound":           q.notFound,
		"CreateNeedsFreeKey": createNeedsFreeKey,
		"CreateEmpty":        createEmpty,
		"CreateLargest":      createLargest,
		"Modified":           modified,
		"RacingCreates":      q.racingCreates,
		"ListFolders":        listFolders,
		"ManyKeys":           manyKeys,
		"Delete":             deleteKeys,
		"Cancelled":          cancelled,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, open(t))
		})
	}
}

// EveryCallFails checks that each method fails with want, and not as if the
// store had answered. It makes the calls at once and returns their errors.
func EveryCallFails(ctx context.Context, t *testing.T, store objectstore.Store, want error) error {
	t.Helper()
	calls := map[string]func() error{
		"Put":    func() error { return store.Put(ctx, "a/key", strings.NewReader("x"), 1) },
		"Create": func() error { return store.Create(ctx, "a/key", []byte("x")) },
		"Get":    func() error { _, err := store.Get(ctx, "a/key"); return err },
		"List":   func() error { _, err := store.List(ctx, "a/"); return err },
		"Delete": func() error { return store.Delete(ctx, "a/key", "b") },
	}
	results := make(chan error)
	for name, call := range calls {
		go func() {
			err := call()
			if !errors.Is(err, want) || errors.Is(err, objectstore.ErrNotFound) || errors.Is(err, objectstore.ErrExists) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
			results <- err
		}()
	}
	var errs []error
	for range calls {
		errs = append(errs, <-results)
	}
	return errors.Join(errs...)
}

// Random returns the same incompressible bytes on every call.
func Random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// Put stores data at key, or fails the test.
func Put(t *testing.T, store objectstore.Store, key string, data []byte) {
	t.Helper()
	wantError(t, store.Put(t.Context(), key, bytes.NewReader(data), int64(len(data))), nil)
}

// WantObject checks that key holds exactly want.
func WantObject(t *testing.T, store objectstore.Store, key string, want []byte) {
	t.Helper()
	body, err := store.Get(t.Context(), key)
	wantError(t, err, nil)
	got, err := io.ReadAll(body)
	wantError(t, errors.Join(err, body.Close()), nil)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes %.20q, want %d bytes %.20q", key, len(got), got, len(want), want)
	}
}

// WantKeys checks that folder lists exactly want, in order.
func WantKeys(t *testing.T, store objectstore.Store, folder string, want ...string) {
	t.Helper()
	objects, err := store.List(t.Context(), folder)
	wantKeys(t, fmt.Sprintf("List(%q)", folder), objects, err, want)
}

func wantKeys(t *testing.T, listing string, objects []objectstore.Object, err error, want []string) {
	t.Helper()
	wantError(t, err, nil)
	var got []string
	for _, object := range objects {
		got = append(got, object.Key)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s = %q, want %q", listing, got, want)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func roundTrip(t *testing.T, store objectstore.Store) {
	data := Random(100_000)
	for _, size := range []int64{70_000, 0, 1} { // Each replaces the one before.
		wantError(t, store.Put(t.Context(), "a/b/c", bytes.NewReader(data), size), nil)
		WantObject(t, store, "a/b/c", data[:size])
		wantListed(t, store, "", "a/b/c", size)
	}
}

// wantListed checks that folder lists one object, of that key and size, and returns it.
func wantListed(t *testing.T, store objectstore.Store, folder, key string, size int64) objectstore.Object {
	t.Helper()
	got, err := store.List(t.Context(), folder)
	if err != nil || len(got) != 1 || got[0].Key != key || got[0].Size != size {
		t.Fatalf("List(%q) = %v, %v; want only %s, of %d bytes", folder, got, err, key, size)
	}
	return got[0]
}

func modified(t *testing.T, store objectstore.Store) {
	const (
		maxSkew  = 15 * time.Minute // Beyond it, S3 refuses a signature.
		patience = 30 * time.Second
	)
	write := func(folder string) time.Time {
		Put(t, store, folder+"key", []byte("x"))
		return wantListed(t, store, folder, folder+"key", 1).Modified
	}
	kept, first := write("kept/"), write("rewritten/")
	if kept.IsZero() && first.IsZero() {
		t.Skip("the store does not say when it took an object")
	}
	// A clock of whole seconds shows a rewrite only once it has ticked.
	retry := time.NewTicker(100 * time.Millisecond)
	defer retry.Stop()
	last := write("rewritten/")
	for start := time.Now(); last.Equal(first) && time.Since(start) < patience; last = write("rewritten/") {
		<-retry.C
	}
	if !last.After(first) {
		t.Errorf("Modified was %v, and is %v after a rewrite; want it later", first, last)
	}
	for _, at := range []time.Time{kept, first, last} {
		if time.Since(at).Abs() > maxSkew {
			t.Errorf("Modified is %v for an object written at about %v", at, time.Now())
		}
	}
	if now := wantListed(t, store, "kept/", "kept/key", 1).Modified; !now.Equal(kept) {
		t.Errorf("Modified went from %v to %v without a write", kept, now)
	}
}

func largeObject(t *testing.T, store objectstore.Store) {
	data := Random(LargeSize)
	Put(t, store, "large", data)
	WantObject(t, store, "large", data)
}

func shortBody(t *testing.T, store objectstore.Store) {
	Put(t, store, "key", []byte("old"))
	for _, size := range []int{10, LargeSize} {
		wantError(t, store.Put(t.Context(), "key", bytes.NewReader(make([]byte, size-1)), int64(size)), io.ErrUnexpectedEOF)
	}
	wantError(t, store.Put(t.Context(), "key", strings.NewReader("new"), -1), fs.ErrInvalid)
	WantObject(t, store, "key", []byte("old"))
	WantKeys(t, store, "", "key")
}

func oddKeys(t *testing.T, store objectstore.Store) {
	keys := []string{".hidden", "100%25", "<a>&'\"", "a b+c/d e", "q?x=1#y", "日本語"}
	for _, key := range keys {
		Put(t, store, key, []byte(key))
		WantObject(t, store, key, []byte(key))
	}
	WantKeys(t, store, "", keys...)
	WantKeys(t, store, "a b+c/", "a b+c/d e")
	wantError(t, store.Delete(t.Context(), keys...), nil)
	WantKeys(t, store, "")
}

func invalidKeys(t *testing.T, store objectstore.Store) {
	ctx := t.Context()
	Put(t, store, "a", nil)
	for _, key := range []string{"", ".", "/a", "a/", "a//b", "../a", "b/../a", "\xff"} {
		wantError(t, store.Put(ctx, key, strings.NewReader(""), 0), fs.ErrInvalid)
		wantError(t, store.Create(ctx, key, nil), fs.ErrInvalid)
		wantError(t, store.Delete(ctx, "a", key), fs.ErrInvalid)
		_, err := store.Get(ctx, key)
		wantError(t, err, fs.ErrInvalid)
		_, err = store.List(ctx, key+"/")
		wantError(t, err, fs.ErrInvalid)
	}
	_, err := store.List(ctx, "a")
	wantError(t, err, fs.ErrInvalid)
	WantKeys(t, store, "", "a")
}

func (q Quirks) notFound(t *testing.T, store objectstore.Store) {
	Put(t, store, "a/b", nil)
	for _, key := range []string{"x", "x/y", "a", "a/b/c"} {
		if key == "a" && q.ReadsFolders {
			WantObject(t, store, key, nil)
			continue
		}
		_, err := store.Get(t.Context(), key)
		wantError(t, err, objectstore.ErrNotFound)
	}
}

func createNeedsFreeKey(t *testing.T, store objectstore.Store) {
	ctx := t.Context()
	wantError(t, store.Create(ctx, "a/key", []byte("first")), nil)
	wantError(t, store.Create(ctx, "a/key", []byte("second")), objectstore.ErrExists)
	WantObject(t, store, "a/key", []byte("first"))
	wantError(t, store.Delete(ctx, "a/key"), nil)
	wantError(t, store.Create(ctx, "a/key", []byte("third")), nil)
	WantObject(t, store, "a/key", []byte("third"))
}

func createEmpty(t *testing.T, store objectstore.Store) {
	wantError(t, store.Create(t.Context(), "a/key", nil), nil)
	for _, body := range [][]byte{nil, []byte("late")} {
		wantError(t, store.Create(t.Context(), "a/key", body), objectstore.ErrExists)
	}
	WantObject(t, store, "a/key", nil)
	wantListed(t, store, "", "a/key", 0)
}

func createLargest(t *testing.T, store objectstore.Store) {
	data := Random(5 << 20)
	wantError(t, store.Create(t.Context(), "key", data), nil)
	wantError(t, store.Create(t.Context(), "key", data[1:]), objectstore.ErrExists)
	wantError(t, store.Create(t.Context(), "key", nil), objectstore.ErrExists)
	WantObject(t, store, "key", data)
}

func (q Quirks) racingCreates(t *testing.T, store objectstore.Store) {
	const rounds = 5
	var races errgroup.Group
	racers := 3
	if !q.QueuesRivals {
		racers = 8
		races.SetLimit(1) // Racers meet more often with the store to themselves.
	}
	winners := make([]byte, rounds)
	for round := range rounds {
		races.Go(func() (err error) {
			winners[round], err = race(t.Context(), store, fmt.Sprintf("%d/key", round), racers)
			return err
		})
	}
	wantError(t, races.Wait(), nil)
	for round, winner := range winners {
		WantObject(t, store, fmt.Sprintf("%d/key", round), []byte{winner})
	}
}

// race fails unless exactly one racer creates key.
func race(ctx context.Context, store objectstore.Store, key string, racers int) (winner byte, err error) {
	winners := make(chan byte, racers)
	var group errgroup.Group
	for racer := range byte(racers) {
		group.Go(func() error {
			err := store.Create(ctx, key, []byte{racer})
			if err == nil {
				winners <- racer
			} else if errors.Is(err, objectstore.ErrExists) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	if len(winners) != 1 {
		return 0, fmt.Errorf("%d racers created %s, want 1", len(winners), key)
	}
	return <-winners, nil
}

func listFolders(t *testing.T, store objectstore.Store) {
	WantKeys(t, store, "")
	keys := []string{"a-b", "a/b.x", "a/b/10", "a/b/9", "a/b/c/d", "a/bc/e", "a0"}
	for _, key := range slices.Backward(keys) {
		Put(t, store, key, nil)
	}
	WantKeys(t, store, "", keys...)
	WantKeys(t, store, "a/b/", "a/b/10", "a/b/9", "a/b/c/d")
	WantKeys(t, store, "absent/")
	WantKeys(t, store, "a0/")
	for after, want := range map[string][]string{"a": keys[2:5], "a/b/": keys[2:5], "a/b/10": keys[3:5], "a/b/a": keys[4:5], "a/b/c/d": nil, "b": nil} {
		objects, err := objectstore.ListAfter(t.Context(), store, "a/b/", after)
		wantKeys(t, "the listing of a/b/ after "+after, objects, err, want)
	}
}

// manyKeys passes S3's limit of 1,000 keys in a page and in a batch of deletes.
func manyKeys(t *testing.T, store objectstore.Store) {
	keys := make([]string, 1002)
	var group errgroup.Group
	group.SetLimit(16)
	for i := range keys {
		keys[i] = fmt.Sprintf("%04d", i)
		group.Go(func() error { return store.Put(t.Context(), keys[i], strings.NewReader(""), 0) })
	}
	wantError(t, group.Wait(), nil)
	WantKeys(t, store, "", keys...)
	wantError(t, store.Delete(t.Context(), keys[1:]...), nil)
	WantKeys(t, store, "", keys[0])
}

func deleteKeys(t *testing.T, store objectstore.Store) {
	for _, key := range []string{"a/1", "a/2", "b/1"} {
		Put(t, store, key, nil)
	}
	wantError(t, store.Delete(t.Context()), nil)
	wantError(t, store.Delete(t.Context(), "absent", "a/1", "a/1", "b"), nil)
	WantKeys(t, store, "", "a/2", "b/1")
}

func cancelled(t *testing.T, store objectstore.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_ = EveryCallFails(ctx, t, store, context.Canceled)
	WantKeys(t, store, "")
}

func ranges(t *testing.T, store objectstore.Store) {
	for _, size := range []int64{1, 100, 64 << 10, 300_000} {
		data, folder := Random(int(size)), fmt.Sprint(size, "/")
		Put(t, store, folder+"key", data)
		listed, err := store.List(t.Context(), folder)
		wantError(t, err, nil)
		read := objectstore.Ranges(store, listed[0])
		for _, r := range [][2]int64{{size / 3, size / 2}, {0, 1}, {0, 0}, {0, size}, {size - 1, 1}, {size / 2, 2 * size}, {size, 1}, {2 * size, 1}} {
			got, err := read(t.Context(), r[0], r[1])
			if want := data[min(r[0], size):min(r[0]+r[1], size)]; err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%d bytes from %d of %d: got %d bytes %.20q and %v, want %d bytes %.20q", r[1], r[0], size, len(got), got, err, len(want), want)
			}
		}
		wantError(t, store.Delete(t.Context(), listed[0].Key), nil)
		_, err = objectstore.Ranges(store, listed[0])(t.Context(), 0, 1)
		wantError(t, err, objectstore.ErrNotFound)
	}
}
