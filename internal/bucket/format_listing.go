package bucket

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/objectstore"
)

// objectInfo is a segment that holds (after, last], or a snapshot at last.
type objectInfo struct {
	key         string
	after, last int64
	size        int64
	stored      time.Time // By the store's clock, if a listing has told it.
	writer      string    // Empty for a timeline's base, and in a bucket without claims.
	slot        int64     // Its number, if the segment is a slot.
	part        *part     // Set if this stands for only a block of the segment, whose zxids and size it then has.
}

// listing is a timeline's objects, each kind in the order of history.
type listing struct {
	snapshots, segments []objectInfo
	// void holds fences, and what writers added after they were replaced. Only a purge has a use for them.
	void []objectInfo
	// indexes count whoever wrote them, since each names the very segments that it describes.
	indexes []objectInfo
}

// list goes by beat, which must have been read first, to tell which objects count.
func (b *Bucket) list(ctx context.Context, id Identity, beat Heartbeat) (listing, error) {
	objects, err := b.store.List(ctx, folder(id.Timeline))
	if err != nil {
		return listing{}, err
	}
	return b.newListing(ctx, id, beat, objects)
}

// listTimeline is list, by the heartbeat as it is now.
func (b *Bucket) listTimeline(ctx context.Context, t Timeline) (listing, Heartbeat, error) {
	beat, err := b.Heartbeat(ctx, t)
	if err != nil {
		return listing{}, beat, err
	}
	l, err := b.list(ctx, t.Identity, beat)
	return l, beat, err
}

func (b *Bucket) newListing(ctx context.Context, id Identity, beat Heartbeat, objects []objectstore.Object) (l listing, err error) {
	for _, object := range objects {
		if o, timelineID, ok := parseSnapshotKey(id.Timeline, object.Key); ok && timelineID == id.ID {
			o.size, o.stored = object.Size, object.Modified
			l.add(&l.snapshots, o, beat)
		} else if o, ok := parseSegmentKey(id.Timeline, object.Key); ok {
			o.size, o.stored = object.Size, object.Modified
			l.add(&l.segments, o, beat)
		} else if o, ok := parseIndexKey(id.Timeline, object.Key); ok {
			o.size, o.stored = object.Size, object.Modified
			l.indexes = append(l.indexes, o)
		}
	}
	slots := slotsByWriter(id.Timeline, objects)
	for _, writer := range slices.Sorted(maps.Keys(slots)) {
		if err := b.addSlots(ctx, &l, writer, slots[writer], beat); err != nil {
			return l, err
		}
	}
	slices.SortStableFunc(l.segments, compareRanges)
	return l, nil
}

func (l *listing) add(kind *[]objectInfo, o objectInfo, beat Heartbeat) {
	if !beat.counts(o) {
		kind = &l.void
	}
	*kind = append(*kind, o)
}

func compareRanges(a, b objectInfo) int {
	return cmp.Or(cmp.Compare(a.after, b.after), cmp.Compare(a.last, b.last))
}

// withObject inserts o in order, unless it is there already.
func withObject(objects []objectInfo, o objectInfo) []objectInfo {
	i, found := slices.BinarySearchFunc(objects, o, compareRanges)
	if found {
		return objects
	}
	return slices.Insert(objects, i, o)
}

func totalSize(objects []objectInfo) (size int64) {
	for _, o := range objects {
		size += o.size
	}
	return size
}

// furthest returns the object that goes furthest, the later one of a tie, or else the zero object.
func furthest(objects []objectInfo) (found objectInfo) {
	for _, o := range objects {
		if o.last >= found.last {
			found = o
		}
	}
	return found
}

// tip returns the object that goes furthest; a segment, if there is a tie.
func (l listing) tip() objectInfo { return furthest(slices.Concat(l.snapshots, l.segments)) }

// sinceNewestSnapshot returns that snapshot and the segments that go past it.
func (l listing) sinceNewestSnapshot() listing {
	if len(l.snapshots) == 0 {
		return l
	}
	newest := l.snapshots[len(l.snapshots)-1]
	return l.without(func(o objectInfo) bool { return o.last <= newest.last && o != newest })
}

// without returns l without the objects that reject picks.
func (l listing) without(reject func(objectInfo) bool) listing {
	return listing{snapshots: slices.DeleteFunc(slices.Clone(l.snapshots), reject), segments: slices.DeleteFunc(slices.Clone(l.segments), reject)}
}

// route returns the fewest objects that lead as far as any can from start, which is the first of them.
func (l listing) route(start objectInfo) []objectInfo {
	route, ahead := []objectInfo{start}, l.segments
	for {
		reached := reach(route)
		usable, _ := slices.BinarySearchFunc(ahead, reached+1, func(o objectInfo, after int64) int { return cmp.Compare(o.after, after) })
		if usable == 0 {
			return route
		}
		best := slices.MaxFunc(ahead[:usable], func(a, b objectInfo) int { return cmp.Compare(a.last, b.last) })
		if best.last <= reached {
			return route
		}
		route, ahead = append(route, best), ahead[usable:]
	}
}

// newestRoute starts at the newest snapshot, and so goes furthest. It is empty if there is no snapshot.
func (l listing) newestRoute() []objectInfo {
	if len(l.snapshots) == 0 {
		return nil
	}
	return l.route(l.snapshots[len(l.snapshots)-1])
}

// ends returns how far each writer's objects go.
func (l listing) ends() map[string]Zxid {
	ends := map[string]Zxid{}
	for _, o := range slices.Concat(l.snapshots, l.segments) {
		ends[o.writer] = max(ends[o.writer], Zxid(o.last))
	}
	return ends
}

// keepEnds returns the ends of the writers that have any object left, if only a void one.
func (l listing) keepEnds(ends map[string]Zxid) map[string]Zxid {
	kept := map[string]Zxid{}
	for _, o := range slices.Concat(l.snapshots, l.segments, l.void) {
		if end, isEarlier := ends[o.writer]; isEarlier {
			kept[o.writer] = end
		}
	}
	return kept
}

func (l listing) hasSeveralWriters() bool {
	return slices.ContainsFunc(l.segments, func(o objectInfo) bool { return o.writer != l.segments[0].writer })
}

// restores reports whether the newest snapshot leads to zxid, or past it.
func (l listing) restores(zxid int64) bool {
	route := l.newestRoute()
	return len(route) > 0 && reach(route) >= zxid
}

// onward returns the segments of the route from a zxid. There may be none.
func (l listing) onward(zxid int64) []objectInfo { return l.route(objectInfo{last: zxid})[1:] }

// reach returns where a route ends. It must not be empty.
func reach(route []objectInfo) int64 { return route[len(route)-1].last }

// cutAt ends a route with the first object that reaches zxid, if any does.
func cutAt(route []objectInfo, zxid int64) []objectInfo {
	if end := slices.IndexFunc(route, func(o objectInfo) bool { return o.last >= zxid }); end >= 0 {
		return route[:end+1]
	}
	return route
}

// outermost returns the segments that lie inside no other. Each begins and ends later than the one before.
func (l listing) outermost() (segments []objectInfo) {
	for _, o := range l.segments {
		switch n := len(segments); {
		case n > 0 && o.last <= reach(segments):
		case n > 0 && o.after == segments[n-1].after:
			segments[n-1] = o
		default:
			segments = append(segments, o)
		}
	}
	return segments
}

// holderOf returns the first of the outermost segments that holds a zxid, which is the one that goes furthest back.
func holderOf(outermost []objectInfo, zxid int64) (objectInfo, bool) {
	i, _ := slices.BinarySearchFunc(outermost, zxid, func(o objectInfo, zxid int64) int { return cmp.Compare(o.last, zxid) })
	if i == len(outermost) || outermost[i].after >= zxid {
		return objectInfo{}, false
	}
	return outermost[i], true
}

// backward returns the fewest segments that lead back from a zxid to floor, or as near as any do. It is newest first.
func (l listing) backward(zxid, floor int64) (route []objectInfo) {
	for outermost := l.outermost(); zxid > floor; {
		o, ok := holderOf(outermost, zxid)
		if !ok {
			break
		}
		route, zxid = append(route, o), o.after
	}
	return route
}
