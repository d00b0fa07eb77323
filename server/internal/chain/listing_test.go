package chain

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func remove(path string) proto.Request {
	return proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion}
}

func TestPatchedListingsAreExactAsADirectoryGrowsAndShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, random, want := newRig(t), rand.New(rand.NewPCG(1, 0)), map[string]bool{}
		writer, reader := r.open(r.leader.Chain), r.open(r.learner.Chain)
		r.do(writer, create("/d", 0, 0))
		var mostBlocks int
		for round := range 400 {
			var changes []proto.Request
			for range 1 + random.IntN(1+len(want)/14) {
				switch name := fmt.Sprintf("%0200d", random.IntN(3000)); {
				case round >= 250 && len(want) > 40:
					name = slices.Min(slices.Collect(maps.Keys(want)))
					fallthrough
				case want[name]:
					changes = append(changes, remove("/d/"+name))
					delete(want, name)
				default:
					changes, want[name] = append(changes, create("/d/"+name, 0, 0)), true
				}
			}
			own := r.do(writer, proto.Request{Op: proto.OpMulti, Parts: changes}, read(proto.OpGetChildren, "/d"))
			for _, reply := range append(r.do(reader, read(proto.OpGetChildren2, "/d")), own[1]) {
				if got := jute.NewReader(reply.body).Texts(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(maps.Keys(want))) {
					t.Fatalf("round %d lists %d names that are not the %d there", round, len(got), len(want))
				}
			}
			if l, ok := r.leader.listings.entries.Peek("/d"); ok {
				mostBlocks = max(mostBlocks, len(l.body.pieces))
			}
		}
		if m := r.leader.metrics; m.ChildrenCacheHits.Value() < 2*m.ChildrenCacheMisses.Value() || mostBlocks < 8 {
			t.Errorf("%d hits and %d misses, in up to %d blocks", m.ChildrenCacheHits.Value(), m.ChildrenCacheMisses.Value(), mostBlocks)
		}
	})
}

func TestAChangeCopiesOneBlockOfAListing(t *testing.T) {
	var flat []byte
	for i := range 100_000 {
		flat = jute.AppendText(flat, fmt.Sprint("name-", i))
	}
	before := listing{flat}.with(nil, len(flat), nil)
	var copied int
	for i, block := range before.with([]nameChange{{"name-7", false}}, len(flat), nil) {
		if &block[0] != &before[i][0] {
			copied += len(block)
		}
	}
	if copied == 0 || copied > 2*blockSize {
		t.Errorf("%d of %d bytes are copied", copied, len(flat))
	}
}

func TestCachedListingsAreBoundedInBytesAndGoWithTheirChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, name := newRig(t), "/"+strings.Repeat("n", large)
		c, cache := r.open(r.leader.Chain), r.leader.listings
		cache.maxBytes = 5 * large / 2
		for i := range 5 {
			r.do(c, create(fmt.Sprint("/", i), 0, 0), create(fmt.Sprint("/", i, name), 0, 0))
			r.do(c, read(proto.OpGetChildren, fmt.Sprint("/", i)))
		}
		if cache.entries.Len() != 2 || cache.bytes < 2*large || cache.bytes > cache.maxBytes {
			t.Errorf("it has %d entries, and counts %d bytes", cache.entries.Len(), cache.bytes)
		}
		if r.do(c, remove("/3"+name), remove("/4"+name)); cache.bytes != 0 {
			t.Errorf("%d bytes stay", cache.bytes)
		}
	})
}
