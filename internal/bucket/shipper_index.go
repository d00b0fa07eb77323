package bucket

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/objectstore"
)

const (
	// maxSmallIndexes is how many gather before their segments are indexed again, into full ones.
	maxSmallIndexes = 32
	// indexBeats is the least pause between two rounds, 10 s by default, for each page of the listing.
	indexBeats = 2
	// usualCompression guesses at the plain size of segments that have only been listed.
	usualCompression = 4
	// paceStep is how many plain bytes are read between two waits.
	paceStep = 256 << 10
)

// indexSizes are in plain bytes. Only tests change them.
type indexSizes struct {
	// block is the least that a segment's frame holds, unless it is the last.
	block int64
	// smallIndex is how much log gathers before it is indexed, and fullIndex how much one index takes.
	smallIndex, fullIndex int64
}

var usualSizes = indexSizes{block: 1 << 20, smallIndex: 16 << 20, fullIndex: 512 << 20}

// noteUnindexed is told of each new segment's plain size.
func (s *Shipper) noteUnindexed(size int64) {
	if s.unindexed.Add(size) >= s.bucket.sizes.smallIndex {
		s.indexDue.Send()
	}
}

// indexer keeps the indexes up with the segments. It reads those from the bucket, as a merge does, so
// one rule covers the new, the merged, the healed and the inherited: it indexes what no index has.
type indexer struct {
	*Shipper
	allowance *rate.Limiter
	unpaced   int
	known     map[string]*openIndex // By key. Nil for one that this server cannot read.
	bad       map[string]time.Time  // When each segment that it cannot read was stored, by key. One that is healed is read again.
}

// indexOften runs until the attachment ends. A failure costs only speed, so it waits for the next round.
func (s *Shipper) indexOften(ctx context.Context) error {
	x := &indexer{
		Shipper: s, allowance: rate.NewLimiter(cmp.Or(s.cfg.IndexRate, rate.Limit(allowance())), paceStep),
		known: map[string]*openIndex{}, bad: map[string]time.Time{},
	}
	for pages := 1; ; {
		if err := base.Sleep(ctx, time.Duration(pages)*indexBeats*s.cfg.Heartbeat); err != nil {
			return err
		}
		select {
		case <-s.indexDue:
		case <-ctx.Done():
			return ctx.Err()
		}
		if s.claim().Claim == 0 { // A member runs the last release, which would never purge an index.
			continue
		}
		s.unindexed.Store(0)
		l, err := s.bucket.list(ctx, s.cfg.Identity, s.heartbeat(s.claim()).Heartbeat)
		if err == nil {
			pages, err = 1+len(l.segments)/pageSize, x.index(ctx, l)
		}
		if endsAttachment(err) {
			return err
		}
		if s.logFailure(ctx, err, "cannot index the bucket, so a znode's history is slower to find meanwhile") {
			pages *= inspectionBeats
			s.indexDue.Send()
		}
	}
}

func (x *indexer) index(ctx context.Context, l listing) error {
	indexes, unwanted, err := x.open(ctx, l.indexes)
	if err != nil {
		return err
	}
	forgetUnlisted(x.bad, l.segments)
	segments := slices.DeleteFunc(l.outermost(), func(o objectInfo) bool {
		stored, isBad := x.bad[o.key]
		return o.slot != 0 || isBad && stored.Equal(o.stored) // Every slot is soon merged.
	})
	kept, _, missing := chooseIndexes(indexes, segments)
	if full := slices.DeleteFunc(slices.Clone(kept), func(i *openIndex) bool { return !i.isFull }); len(kept)-len(full) >= maxSmallIndexes {
		_, _, missing = chooseIndexes(full, segments)
	}
	for len(missing) > 0 {
		var made *openIndex
		if made, missing, err = x.build(ctx, missing); err != nil {
			return err
		}
		if made != nil {
			indexes = append(indexes, made)
		}
	}
	_, spare, _ := chooseIndexes(indexes, segments)
	if unwanted = append(unwanted, spare...); len(unwanted) > 0 {
		if err := x.remove(ctx, unwanted...); err != nil {
			return err
		}
	}
	x.update(func(p *Progress) { p.Indexed = furthest(segments).last })
	return nil
}

func forgetUnlisted[V any](byKey map[string]V, listed []objectInfo) {
	maps.DeleteFunc(byKey, func(key string, _ V) bool {
		return !slices.ContainsFunc(listed, func(o objectInfo) bool { return o.key == key })
	})
}

// open returns the indexes that can be read, and the keys of those that are damaged or another timeline's.
func (x *indexer) open(ctx context.Context, listed []objectInfo) (indexes []*openIndex, damaged []string, err error) {
	forgetUnlisted(x.known, listed)
	for _, o := range listed {
		if _, isKnown := x.known[o.key]; !isKnown {
			switch index, err := readIndex(ctx, objectstore.Ranges(x.bucket.store, objectstore.Object{Key: o.key, Size: o.size}), o, x.cfg.Identity); {
			case isUnusable(err):
				damaged = append(damaged, o.key)
			case err == nil || errors.Is(err, ErrTooNew) || errors.Is(err, objectstore.ErrNoKey):
				x.known[o.key] = index
			default:
				return nil, nil, err
			}
		}
		if index := x.known[o.key]; index != nil {
			indexes = append(indexes, index)
		}
	}
	return indexes, damaged, nil
}

// chooseIndexes prefers full indexes, and then larger ones. It returns those that
// have a segment to add, the keys of the rest, and the segments that none has.
func chooseIndexes(indexes []*openIndex, segments []objectInfo) (kept []*openIndex, spare []string, missing []objectInfo) {
	unclaimed := map[string]objectInfo{}
	for _, o := range segments {
		unclaimed[o.key] = o
	}
	held := func(x *openIndex) (keys []string) {
		for _, s := range x.segments {
			if _, ok := x.entry(unclaimed[s.key]); ok {
				keys = append(keys, s.key)
			}
		}
		return keys
	}
	rank := map[*openIndex]int{}
	for _, x := range indexes {
		if rank[x] = len(held(x)); x.isFull {
			rank[x] += len(segments)
		}
	}
	for _, x := range slices.SortedStableFunc(slices.Values(indexes), func(a, b *openIndex) int { return rank[b] - rank[a] }) {
		keys := held(x)
		if len(keys) == 0 {
			spare = append(spare, x.key)
			continue
		}
		kept = append(kept, x)
		for _, key := range keys {
			delete(unclaimed, key)
		}
	}
	return kept, spare, slices.DeleteFunc(slices.Clone(segments), func(o objectInfo) bool { return unclaimed[o.key].key == "" })
}

// build uploads an index of the first segments, unless none of them can be read, and returns the rest.
func (x *indexer) build(ctx context.Context, segments []objectInfo) (_ *openIndex, rest []objectInfo, _ error) {
	id := x.cfg.Identity
	b, source := newIndexBuilder(id), &timelineView{bucket: x.bucket, timeline: Timeline{Identity: id}}
	o := objectInfo{after: segments[0].after, writer: x.claim().Writer}
	for len(segments) > 0 && !b.directory.isFull {
		added, err := b.add(ctx, source, segments, func(size int) error { return x.pace(ctx, size) })
		o.last, segments = max(o.last, furthest(segments[:added]).last), segments[added:]
		switch _, isBad := errors.AsType[unusableError](err); {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case isBad || errors.Is(err, ErrTooNew) || errors.Is(err, objectstore.ErrNoKey):
			x.bad[segments[0].key], segments = segments[0].stored, segments[1:]
		case err != nil:
			return nil, nil, err
		}
	}
	if len(b.directory.segments) == 0 {
		return nil, segments, nil
	}
	head, pages := encodeIndex(b.directory, b.postings)
	var body joined
	body.addBytes(head)
	body.addBytes(pages)
	o.key = indexKey(id.Timeline, o, newShortID())
	if err := x.bucket.store.Put(ctx, o.key, &body, body.size); err != nil {
		return nil, nil, err
	}
	made, err := newOpenIndex(o, id, head)
	return made, segments, err
}

// pace keeps to the allowance, and stands still while the log alone takes all of that.
func (x *indexer) pace(ctx context.Context, size int) error {
	for x.unpaced += size; x.unpaced >= paceStep; x.unpaced -= paceStep {
		for until := x.busyUntil.Load(); until != nil && time.Now().Before(*until); until = x.busyUntil.Load() {
			if err := base.Sleep(ctx, time.Until(*until)); err != nil {
				return err
			}
		}
		if err := x.allowance.WaitN(ctx, paceStep); err != nil {
			return err
		}
	}
	return nil
}
