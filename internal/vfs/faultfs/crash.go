package faultfs

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
)

// Kill returns a copy of the disk as the end of a process leaves it: it reads the
// same, and what was not synced still is not.
func (d *Disk) Kill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return newDisk(copies{}.of(d.root))
}

// copies makes one copy of each node, however many names and links lead to it.
type copies map[*node]*node

func (c copies) of(n *node) *node {
	if n == nil || c[n] != nil {
		return c[n]
	}
	copied := &node{
		data: bytes.Clone(n.data), syncedData: n.syncedData, edits: slices.Clone(n.edits),
		entries: c.ofAll(n.entries), syncedEntries: c.ofAll(n.syncedEntries),
	}
	for _, l := range n.links {
		copied.links = append(copied.links, link{l.from, l.to, c.of(l.node)})
	}
	c[n] = copied
	return copied
}

func (c copies) ofAll(entries map[string]*node) map[string]*node {
	entries = maps.Clone(entries)
	for name, n := range entries {
		entries[name] = c.of(n)
	}
	return entries
}

// PowerCut returns a copy of the disk as a power cut leaves it. Seed 0 loses all
// that was not synced. Any other loses its own choice of sectors, sizes and entries.
func (d *Disk) PowerCut(seed uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	random := rand.New(rand.NewPCG(seed, 0))
	return newDisk(d.root.cut(func() bool { return seed != 0 && random.IntN(2) == 0 }))
}

// Settled returns a copy of the disk on which every change has been stored.
func (d *Disk) Settled() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return newDisk(d.root.cut(allSurvive))
}

// cut returns a copy of n in which each unsynced change is stored or lost.
func (n *node) cut(survives func() bool) *node {
	if !n.isDir() {
		b := n.stored(survives)
		return &node{data: bytes.Clone(b), syncedData: b}
	}
	entries := maps.Clone(n.syncedEntries)
	behind := map[string]bool{} // Names that have lost a change, and so lose all later ones.
	for _, l := range n.links {
		if !behind[l.from] && !behind[l.to] && survives() {
			l.apply(entries)
			continue
		}
		behind[l.from], behind[l.to] = true, true
		delete(behind, "") // It stands for no name.
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entries[name] = entries[name].cut(survives)
	}
	return &node{entries: entries, syncedEntries: maps.Clone(entries)}
}
