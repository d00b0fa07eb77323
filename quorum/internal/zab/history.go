package zab

import (
	"slices"
	"sort"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// EntryOverhead is what the window charges for an entry beyond its data.
const EntryOverhead = 32

// maxIdleEntries is the longest list of entries that is kept for reuse.
const maxIdleEntries = 4096

// history is the end of the log, and how far each stage has come through it.
//
// Invariant: base <= applied <= logged <= last. Only entries that are both
// committed and logged are applied, except those that the replica applied at
// boot, or replays in a long catch-up. Only applied entries leave the window.
type history struct {
	log      ensemble.Log
	entries  []ensemble.Entry // The window: all that follows base.
	baseData []byte           // The transaction at base, or nil.

	base, applied, logged, last int64
	committed                   int64
	replayTo                    int64 // How far the replica may go without a commit.

	maxBytes, bytes, unappliedBytes int
	isPaused                        bool
	waiting                         []ensemble.Entry // In the window, but given to the log only at a flush while it is not paused.
}

func newHistory(log ensemble.Log, stored ensemble.Stored, maxBytes int) history {
	h := history{log: log, maxBytes: maxBytes, base: stored.Base, baseData: stored.BaseData, last: stored.Base}
	for _, e := range stored.Recent {
		h.add(e)
	}
	h.logged, h.committed = h.last, min(stored.Committed, h.last)
	h.markApplied(h.entries)
	return h
}

func sizeOf(entries ...ensemble.Entry) (bytes int) {
	for i := range entries {
		bytes += len(entries[i].Data) + EntryOverhead
	}
	return bytes
}

// countUpTo returns how many of entries are at or before z.
func countUpTo(entries []ensemble.Entry, z int64) int {
	return sort.Search(len(entries), func(i int) bool { return entries[i].Zxid > z })
}

// between returns the entries in (after, upTo].
func (h *history) between(after, upTo int64) []ensemble.Entry {
	end := countUpTo(h.entries, upTo)
	return h.entries[countUpTo(h.entries[:end], after):end:end]
}

// floor returns the last zxid at or before z, unless z is before the window.
func (h *history) floor(z int64) (found int64, ok bool) {
	if n := countUpTo(h.entries, z); n > 0 {
		return h.entries[n-1].Zxid, true
	}
	return h.base, z >= h.base
}

func (h *history) add(e ensemble.Entry) {
	if len(h.entries) == cap(h.entries) { // The window slides, and append would copy it four times as often.
		h.entries = slices.Grow(h.entries, len(h.entries))
	}
	h.entries, h.last = append(h.entries, e), e.Zxid
	h.bytes += sizeOf(e)
	h.unappliedBytes += sizeOf(e)
}

func (h *history) append(e ensemble.Entry) {
	h.add(e)
	h.waiting = append(h.waiting, e)
}

func (h *history) pause() {
	h.flush()
	h.isPaused = true
}

func (h *history) resume() {
	h.isPaused = false
	h.flush()
}

func (h *history) flush() {
	if len(h.waiting) > 0 && !h.isPaused {
		h.log.Append(h.waiting...)
		h.log.Flush()
		h.waiting = base.Recycle(h.waiting, maxIdleEntries)
	}
}

func (h *history) commit(z int64) { h.committed = max(h.committed, z) }

// applicable returns how far the replica may be taken now.
func (h *history) applicable() int64 { return min(max(h.committed, h.replayTo), h.logged) }

// isBacklogged reports whether more than a window waits for the log or the replica. What waits for its commit does not count.
func (h *history) isBacklogged() bool {
	return h.unappliedBytes > h.maxBytes && h.unappliedBytes-sizeOf(h.between(max(h.applied, h.applicable()), h.logged)...) > h.maxBytes
}

func (h *history) markApplied(entries []ensemble.Entry) {
	h.applied = h.base
	if len(entries) > 0 {
		h.applied = entries[len(entries)-1].Zxid
	}
	h.unappliedBytes -= sizeOf(entries...)
	for h.bytes > h.maxBytes && h.entries[0].Zxid <= h.applied {
		h.base, h.baseData = h.entries[0].Zxid, h.entries[0].Data
		h.bytes -= sizeOf(h.entries[0])
		h.entries[0] = ensemble.Entry{}
		h.entries = h.entries[1:]
	}
}

// truncated records that the replica has dropped what follows z.
func (h *history) truncated(z int64) {
	h.entries = h.between(h.base, z)
	h.applied, h.committed, h.logged, h.last = min(h.applied, z), min(h.committed, z), z, z
	h.bytes, h.unappliedBytes = sizeOf(h.entries...), sizeOf(h.between(h.applied, z)...)
}

// replaced records that the replica has installed a snapshot at z.
func (h *history) replaced(z int64) {
	isPaused := h.isPaused
	*h = newHistory(h.log, ensemble.Stored{Base: z}, h.maxBytes)
	h.isPaused = isPaused
}
