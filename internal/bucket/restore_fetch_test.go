package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

// countingStore has the same object at every key.
type countingStore struct {
	damagedStore
	object           []byte
	gets, open, read atomic.Int64
}

func (s *countingStore) Get(context.Context, string) (io.ReadCloser, error) {
	s.gets.Add(1)
	s.open.Add(1)
	return releasingBody{io.NopCloser(io.TeeReader(bytes.NewReader(s.object), s)), func() { s.open.Add(-1) }}, nil
}

func (s *countingStore) Write(b []byte) (int, error) {
	s.read.Add(int64(len(b)))
	return len(b), nil
}

func TestFetchKeepsAWindowOfObjectsInFlight(t *testing.T) {
	const mib = 1 << 20
	// The counts are of the objects that have been asked for and not finished, at the end of each.
	for _, c := range []struct{ size, objects, atFirst, most int }{
		{1000, 100, prefetchCount, prefetchCount},
		{2 * mib, 60, 19, prefetchCount},
		{10 * mib, 16, 7, 11},
		{objectstore.MaxReadAhead + 10*mib, 5, 4, 4},
	} {
		t.Run(fmt.Sprint(c.size), func(t *testing.T) {
			store := &countingStore{object: packText(t, string(storetest.Random(c.size)))}
			route := make([]objectInfo, c.objects)
			for i := range route {
				route[i].size = int64(len(store.object))
			}
			synctest.Test(t, func(t *testing.T) {
				v := &timelineView{bucket: New(store, t.TempDir()), timeline: Timeline{Identity: someTimeline}}
				var finished, atFirst, most int
				enough := errors.New("enough")
				consume := func(_ objectInfo, r io.Reader) error {
					if n, err := io.Copy(io.Discard, r); n != int64(c.size) {
						t.Errorf("read %d bytes: %v", n, err)
					}
					synctest.Wait()
					ahead := int(store.gets.Load()) - finished
					if most = max(most, ahead); finished == 0 {
						atFirst = ahead
					}
					finished++
					if held := store.read.Load() - int64(finished)*route[0].size; held > maxWindow || held <= 0 && finished < c.objects {
						t.Errorf("%d bytes have been read past object %d", held, finished)
					}
					return nil
				}
				err := v.fetch(t.Context(), download{route: route, consume: consume, verified: func(objectInfo, label) error {
					if finished == c.objects-1 {
						return enough
					}
					return nil
				}})
				if !errors.Is(err, enough) || atFirst != c.atFirst || most != c.most || store.open.Load() != 0 {
					t.Errorf("%d were in flight at first, %d at most, and %d are left open: %v", atFirst, most, store.open.Load(), err)
				}
			})
		})
	}
}
