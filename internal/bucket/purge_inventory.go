package bucket

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/purge"
)

// inventory is what a purge may consider. It leaves out foreign files, and any
// timeline whose record cannot be read.
type inventory struct {
	timelines []listedTimeline // Oldest first; only those that have objects, and the current one.
	orphans   []objectInfo     // Snapshots that no record names.
	sizes     map[string]int64
	// written is when the store last took an object, by its own clock. It is zero if the store does not say.
	written time.Time
}

type listedTimeline struct {
	Timeline
	listing
	beat     Heartbeat
	replaced time.Time // When the next timeline began. Zero for the current one.
}

func (i inventory) has(key string) bool {
	_, listed := i.sizes[key]
	return listed
}

// takeInventory lists the whole prefix once. Its reads do not grow with the
// timelines that have been purged.
func (b *Bucket) takeInventory(ctx context.Context, current Timeline) (inventory, error) {
	listed := inventory{sizes: map[string]int64{}}
	objects, err := b.store.List(ctx, "")
	if err != nil {
		return listed, err
	}
	folders := map[int][]objectstore.Object{current.Timeline: nil}
	for _, object := range objects {
		if listed.sizes[object.Key] = object.Size; object.Modified.After(listed.written) {
			listed.written = object.Modified
		}
		name, _, _ := strings.Cut(object.Key, "/")
		if n, err := strconv.Atoi(name); err == nil && n > 0 && strings.HasPrefix(object.Key, folder(n)) {
			folders[n] = append(folders[n], object)
		}
	}
	for _, n := range slices.Sorted(maps.Keys(folders)) {
		switch {
		case n == current.Timeline:
			if err := b.addTimeline(ctx, &listed, listedTimeline{Timeline: current}, folders[n]); err != nil {
				return listed, err
			}
		case !listed.has(timelineKey(n)):
			// Anything but snapshots shows that a server ran here, and so that the record was lost.
			if bases := snapshotsOf(n, folders[n]); len(bases) == len(folders[n]) {
				listed.orphans = append(listed.orphans, bases...)
			}
		case n < current.Timeline:
			t, err := b.earlierTimeline(ctx, n, current)
			if err == nil && t.Cluster == current.Cluster {
				err = b.addTimeline(ctx, &listed, t, folders[n])
			}
			if err != nil && !isUnreadable(err) {
				return listed, err
			}
		}
	}
	return listed, nil
}

func (b *Bucket) addTimeline(ctx context.Context, i *inventory, t listedTimeline, objects []objectstore.Object) (err error) {
	if t.beat, err = b.Heartbeat(ctx, t.Timeline); err != nil {
		return err
	}
	if t.listing, err = b.newListing(ctx, t.Identity, t.beat, objects); err != nil {
		return err
	}
	i.timelines = append(i.timelines, t)
	i.orphans = append(i.orphans, slices.DeleteFunc(snapshotsOf(t.Timeline.Timeline, objects), func(o objectInfo) bool {
		_, timelineID, _ := parseSnapshotKey(t.Timeline.Timeline, o.key)
		return timelineID == t.ID
	})...)
	return nil
}

func snapshotsOf(n int, objects []objectstore.Object) (snapshots []objectInfo) {
	for _, object := range objects {
		if o, _, ok := parseSnapshotKey(n, object.Key); ok {
			o.stored = object.Modified
			snapshots = append(snapshots, o)
		}
	}
	return snapshots
}

func (b *Bucket) earlierTimeline(ctx context.Context, n int, current Timeline) (t listedTimeline, err error) {
	if t.Timeline, err = b.timeline(ctx, n); err != nil {
		return t, err
	}
	next, err := b.timeline(ctx, n+1)
	if isUnusable(err) { // A later time only keeps more.
		next, err = current, nil
	}
	t.replaced = next.Created
	return t, err
}

// dateInventory turns an inventory into a listing, with the times that retention goes by.
func (p *purger) dateInventory(ctx context.Context, listed inventory) (l purge.BucketListing, err error) {
	for _, t := range listed.timelines {
		dated := purge.Timeline{Number: t.Timeline.Timeline, Replaced: t.replaced}
		if key := heartbeatKey(dated.Number); listed.has(key) {
			dated.Heartbeat = key
		}
		if dated.Snapshots, err = p.dateSnapshots(ctx, t.snapshots); err != nil {
			return l, err
		}
		// The tip needs a snapshot that can be read now, so those after the last such one count as damaged.
		for i := len(dated.Snapshots) - 1; t.replaced.IsZero() && i >= 0 && (p.archived[dated.Snapshots[i].Key] || dated.Snapshots[i].Taken.IsZero()); i-- {
			dated.Snapshots[i].Taken = time.Time{}
		}
		// What does not count expires with the history around it. It may only seem void, being a later owner's.
		for _, s := range slices.Concat(t.segments, t.void) {
			if s.slot == 0 || s.writer != t.beat.Writer || s.slot < t.beat.Slot { // A successor looks for the end from there.
				dated.Segments = append(dated.Segments, purge.Segment{Key: s.key, Last: s.last})
			}
		}
		for _, index := range t.indexes { // It goes with the last of its segments.
			dated.Segments = append(dated.Segments, purge.Segment{Key: index.key, Last: index.last})
		}
		if tip := t.tip(); !t.replaced.IsZero() && tip.key != "" {
			if dated.LastWrite, err = p.end(ctx, tip); err != nil {
				return l, err
			}
		}
		l.Timelines = append(l.Timelines, dated)
	}
	l.Sizes = listed.sizes
	l.Orphans, err = p.dateSnapshots(ctx, listed.orphans)
	return l, err
}

func (p *purger) dateSnapshots(ctx context.Context, snapshots []objectInfo) (dated []purge.Snapshot, err error) {
	for _, s := range snapshots {
		taken, err := p.end(ctx, s)
		if err != nil {
			return nil, err
		}
		dated = append(dated, purge.Snapshot{Key: s.key, Zxid: s.last, Taken: taken})
	}
	return dated, nil
}

// end returns the zero time for an object that is damaged or gone.
func (p *purger) end(ctx context.Context, object objectInfo) (time.Time, error) {
	if at, known := p.ends[object.key]; known {
		return at, nil
	}
	l, err := p.bucket.label(ctx, object.key)
	switch {
	case errors.Is(err, objectstore.ErrArchived): // It was stored after its end, and a later time only keeps more.
		l.LastTime, p.archived[object.key] = object.stored, true
	case isUnusable(err):
		l.LastTime = time.Time{}
	case err != nil:
		return time.Time{}, err
	}
	p.ends[object.key] = l.LastTime
	return l.LastTime, nil
}
