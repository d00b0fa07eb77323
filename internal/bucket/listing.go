package bucket

import (
	"cmp"
	"context"
	"slices"

	"github.com/paddock-zk/paddock/objectstore"
)

// piece is a segment that holds (after, last], or a snapshot at last.
type piece struct {
	key         string
	after, last int64
	size        int64
}

// listing is a timeline's objects, each kind in the order of history.
type listing struct{ snapshots, segments []piece }

func (a *Bucket) list(ctx context.Context, id Identity) (listing, error) {
	objects, err := a.store.List(ctx, folder(id.Timeline))
	return newListing(id, objects), err
}

func newListing(id Identity, objects []objectstore.Object) (l listing) {
	for _, object := range objects {
		if zxid, owner, ok := parseSnapshotKey(id.Timeline, object.Key); ok && owner == id.ID {
			l.snapshots = append(l.snapshots, piece{object.Key, zxid, zxid, object.Size})
		} else if after, last, ok := parseSegmentKey(id.Timeline, object.Key); ok {
			l.segments = append(l.segments, piece{object.Key, after, last, object.Size})
		}
	}
	return l
}

// withPiece puts p in its place among pieces, once.
func withPiece(pieces []piece, p piece) []piece {
	i, found := slices.BinarySearchFunc(pieces, p, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.after, b.after), cmp.Compare(a.last, b.last))
	})
	if found {
		return pieces
	}
	return slices.Insert(pieces, i, p)
}

func totalSize(pieces []piece) (size int64) {
	for _, p := range pieces {
		size += p.size
	}
	return size
}

// furthest returns the piece that goes furthest, the later one of a tie, or else the zero piece.
func furthest(pieces []piece) (found piece) {
	for _, p := range pieces {
		if p.last >= found.last {
			found = p
		}
	}
	return found
}

// tip returns the piece that goes furthest; a segment, if there is a tie.
func (l listing) tip() piece { return furthest(slices.Concat(l.snapshots, l.segments)) }

// sinceNewestSnapshot returns that snapshot and the segments that go past it.
func (l listing) sinceNewestSnapshot() listing {
	if len(l.snapshots) == 0 {
		return l
	}
	newest := l.snapshots[len(l.snapshots)-1]
	return l.without(func(p piece) bool { return p.last <= newest.last && p != newest })
}

// without returns l less the pieces that reject picks.
func (l listing) without(reject func(piece) bool) listing {
	return listing{slices.DeleteFunc(slices.Clone(l.snapshots), reject), slices.DeleteFunc(slices.Clone(l.segments), reject)}
}

// route returns the fewest pieces that lead as far as any can from start, which is the first of them.
func (l listing) route(start piece) []piece {
	route, ahead := []piece{start}, l.segments
	for {
		reached := reach(route)
		usable, _ := slices.BinarySearchFunc(ahead, reached+1, func(p piece, after int64) int { return cmp.Compare(p.after, after) })
		if usable == 0 {
			return route
		}
		best := slices.MaxFunc(ahead[:usable], func(a, b piece) int { return cmp.Compare(a.last, b.last) })
		if best.last <= reached {
			return route
		}
		route, ahead = append(route, best), ahead[usable:]
	}
}

// newestRoute goes furthest of all routes. It is empty if there is no snapshot.
func (l listing) newestRoute() []piece {
	if len(l.snapshots) == 0 {
		return nil
	}
	return l.route(l.snapshots[len(l.snapshots)-1])
}

// onward returns the segments of the route from a zxid. There may be none.
func (l listing) onward(zxid int64) []piece { return l.route(piece{last: zxid})[1:] }

// reach returns where a route ends. It must not be empty.
func reach(route []piece) int64 { return route[len(route)-1].last }

// cutAt ends a route with the first piece that reaches zxid, if any does.
func cutAt(route []piece, zxid int64) []piece {
	if end := slices.IndexFunc(route, func(p piece) bool { return p.last >= zxid }); end >= 0 {
		return route[:end+1]
	}
	return route
}
