package bucket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/paddock-zk/paddock/wal"
)

const (
	// maxUnmerged is how many small segments gather at the tip before they are merged.
	maxUnmerged = 100
	// largeSegment is the size from which a segment stays as it is. It restores at
	// full speed, and a server that makes them has no time to compress them twice.
	largeSegment = 1 << 20
	// maxMergeBytes bounds a merge of slots, which are merged at any size, since each that stands alone costs every listing a read.
	maxMergeBytes = 32 << 20
)

// merge joins small segments. It reads them from the bucket, so it does not
// matter which server shipped them, or what the local logs still hold.
func (s *Shipper) merge(ctx context.Context) error {
	for {
		s.mu.Lock()
		settled := s.recent
		// A successor finds the end of the series by the latest slots.
		settled.segments = settled.segments[:indexOfSlot(settled.segments, s.own.Writer, s.own.Slot-maxSlotsInFlight)]
		group := settled.nextMerge()
		if len(group) == 0 {
			s.recent = s.recent.forMerges()
		}
		s.mu.Unlock()
		if len(group) == 0 {
			return nil
		}
		whole, err := s.replace(ctx, group)
		if _, sourceIsBad := errors.AsType[unusableError](err); sourceIsBad {
			// Another shipper may have merged them. If not, they need repair.
			s.cfg.Logger.Warn("left some segments unmerged", "reason", err)
			s.verifyDue.Send()
		} else if err != nil {
			return err
		}
		s.mu.Lock()
		s.recent.segments = slices.DeleteFunc(s.recent.segments, func(o objectInfo) bool { return slices.Contains(group, o) })
		if err == nil {
			s.recent.segments = withObject(s.recent.segments, whole)
		}
		s.mu.Unlock()
	}
}

// indexOfSlot returns where a writer's slots from the given one on begin, or else the length.
func indexOfSlot(segments []objectInfo, writer string, from int64) int {
	if i := slices.IndexFunc(segments, func(o objectInfo) bool { return o.writer == writer && o.slot >= max(from, 1) }); i >= 0 {
		return i
	}
	return len(segments)
}

// forMerges leaves out the objects before the newest snapshot, but for the slots, which are yet to be merged.
func (l listing) forMerges() listing {
	if first := slices.IndexFunc(l.segments, func(o objectInfo) bool { return o.slot != 0 }); first >= 0 && l.segments[first].after < furthest(l.snapshots).last {
		return l.without(func(o objectInfo) bool { return o.last < l.segments[first].after })
	}
	return l.sinceNewestSnapshot()
}

// nextMerge returns segments to join, or none. A run of small segments that can
// grow no more is joined whole, and the one at the tip once it is long. No merge
// spans a snapshot, so retention can cut there, or takes the newest segment, so
// a listing that races with it still finds the tip.
func (l listing) nextMerge() []objectInfo {
	for segments := l.segments; len(segments) > 0; {
		earlier, _ := slices.BinarySearchFunc(l.snapshots, segments[0].last, func(o objectInfo, last int64) int { return cmp.Compare(o.last, last) })
		snapshots := l.snapshots[earlier:]
		n, reached := 0, segments[0].after
		for ; n < len(segments); n++ {
			o := segments[n]
			if o.size >= largeSegment && o.slot == 0 || o.after > reached || len(snapshots) > 0 && o.last > snapshots[0].last {
				break
			}
			reached = max(reached, o.last)
		}
		run := segments[:min(n, len(segments)-1)]
		if isOpen := n == len(segments) && len(snapshots) == 0; isOpen {
			if len(run) < maxUnmerged {
				return nil
			}
			run = worthRewriting(run)
		}
		if len(run) > 1 || len(run) == 1 && run[0].slot != 0 {
			run = run[:min(len(run), maxUnmerged)]
			for len(run) > 2 && totalSize(run) > maxMergeBytes {
				run = run[:len(run)-1]
			}
			return slices.Clone(run)
		}
		segments = segments[max(n, 1):]
	}
	return nil
}

// worthRewriting leaves out the leading segments that outweigh all that follow.
// So a byte is rewritten only when its object doubles. It stops at an overlap,
// since what follows one need not be unbroken.
func worthRewriting(run []objectInfo) []objectInfo {
	for size := totalSize(run); len(run) > 2 && run[0].slot == 0 && 2*run[0].size > size && run[0].last == run[1].after; run = run[1:] {
		size -= run[0].size
	}
	return run
}

// replace deletes group only after reading back an object that covers it.
func (s *Shipper) replace(ctx context.Context, group []objectInfo) (objectInfo, error) {
	id, reached := s.cfg.Identity, group[0].after
	route := listing{segments: group}.onward(reached)
	whole, err := s.packRecords(reached, func(add recordSink) error {
		source := &timelineView{bucket: s.bucket, timeline: Timeline{Identity: id}}
		var spoolErr error // It must not be taken for damage to the source.
		visit := func(record wal.Record) (bool, error) {
			reached, spoolErr = record.Zxid(), add(record)
			return true, spoolErr
		}
		err := source.fetch(ctx, download{
			route:   route,
			consume: func(o objectInfo, r io.Reader) error { return eachRecord(r, reached, o.last, visit) },
		})
		return cmp.Or(spoolErr, err)
	})
	if err != nil {
		return objectInfo{}, err
	}
	defer whole.Close()
	// The upload may replace one of the group, so it is retried until it is good.
	err = s.retry(ctx, "merge", func(ctx context.Context) error {
		if err := s.bucket.put(ctx, whole); err != nil {
			return err
		}
		return s.bucket.checkSum(ctx, id, whole.objectInfo)
	})
	if err != nil {
		return objectInfo{}, err
	}
	s.noteUnindexed(whole.plainSize)
	var covered []string
	for _, o := range group {
		if o.key != whole.key && o.last <= whole.last {
			covered = append(covered, o.key)
		}
	}
	return whole.objectInfo, s.retry(ctx, "merge", func(ctx context.Context) error { return s.remove(ctx, covered...) })
}
