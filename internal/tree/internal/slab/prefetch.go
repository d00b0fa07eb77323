package slab

import "runtime"

// PrefetchRun is how many paths [Slab.Prefetch] takes.
const PrefetchRun = 32

// Prefetch brings into the processor's cache what the look-ups of some paths will read. A look-up
// waits for memory three times, one after the other. Here the waits of all the paths overlap.
func (s *Slab) Prefetch(count int, pathOf func(int) string) {
	var hashes [PrefetchRun]uint32
	for i := range count {
		hashes[i] = s.hash(pathOf(i))
	}
	for _, hash := range hashes[:count] {
		if shard := s.index.shard(hash); shard.count > 0 {
			runtime.KeepAlive(shard.entries[shard.home(hash)].ref)
		}
	}
	found := make([]*slot, 0, PrefetchRun)
	for _, hash := range hashes[:count] {
		for r := range s.index.candidates(hash) {
			found = append(found, s.slot(r))
			break
		}
	}
	for _, at := range found {
		runtime.KeepAlive(at.parent)
	}
	for _, at := range found {
		runtime.KeepAlive(s.records.read(s.address(at))[nameAt])
	}
}
