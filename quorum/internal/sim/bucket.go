package sim

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const epochLeap = 1 << 16

// bucket is a list of timelines, to which a conditional write adds.
type bucket []*timeline

type timeline struct {
	number        int32
	id            string // It tells apart two attempts at one number.
	base, shipped history
	isOperators   bool
}

// latest returns timeline 0 for an empty bucket.
func (b bucket) latest() *timeline {
	if len(b) == 0 {
		return &timeline{}
	}
	return b[len(b)-1]
}

func lineageOf(timeline int32) ensemble.Lineage {
	if timeline == 0 {
		return ensemble.Lineage{}
	}
	return ensemble.Lineage{Cluster: 1, Timeline: timeline}
}

// next returns a fork of t that goes on from h, above the epoch seen.
func (t *timeline) next(h history, seen int64) *timeline {
	z := zxid.Make(max(seen, zxid.Epoch(h.last().Zxid))+epochLeap, 0)
	if t.number == 0 {
		z = zxid.Next(0)
	}
	base := h.forked(t.number+1, z)
	return &timeline{number: t.number + 1, base: base, shipped: base}
}

// create reports whether t's number was free.
func (w *world) create(t *timeline) bool {
	if w.bucket.latest().number >= t.number {
		return false
	}
	w.tracef("timeline %d begins at %v", t.number, t.base)
	w.checker.forked(t.base, t.isOperators)
	w.bucket = append(w.bucket, t)
	return true
}

// ship sends what is applied to the bucket, where it arrives late or never.
func (s *service) ship() {
	if state := slices.Clip(s.state()); s.ships && s.w.forks {
		s.after(s.w.upTo(s.w.bucketLag), func() {
			if t := s.w.bucket[state.timeline()-1]; len(state) > len(t.shipped) {
				t.shipped = state
			}
		})
	}
}

// restoreEarlier is an operator's restore to an earlier point, with the servers stopped.
func (w *world) restoreEarlier() {
	latest := w.bucket.latest()
	if latest.number == 0 || !w.areMembersSettled() {
		return
	}
	for _, m := range w.machines {
		m.injectProcessFault(kill)
	}
	t := latest.next(latest.shipped[:w.between(len(latest.base), len(latest.shipped))], zxid.Epoch(latest.shipped.last().Zxid))
	t.isOperators = true
	w.create(t)
}
