package faultfs

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
)

const sectorSize = 512

// node is a file or a directory: as it reads now, as it was synced, and the changes between.
type node struct {
	data, syncedData []byte // syncedData is shared among copies, and so never changed in place.
	edits            []edit

	entries, syncedEntries map[string]*node
	links                  []link
}

func newDir() *node { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }

func (n *node) isDir() bool { return n.entries != nil }

// edit writes within one sector or, with no data, sets the size to offset.
type edit struct {
	offset int
	data   []byte
}

func (e edit) apply(b []byte) []byte {
	end := e.offset + len(e.data)
	if b = append(b, make([]byte, max(end-len(b), 0))...); e.data == nil {
		return b[:end]
	}
	copy(b[e.offset:], e.data)
	return b
}

func (n *node) edit(e edit) { n.data, n.edits = e.apply(n.data), append(n.edits, e) }

func (n *node) write(b []byte, offset int) {
	for b = bytes.Clone(b); len(b) > 0; {
		size := min(len(b), sectorSize-offset%sectorSize)
		n.edit(edit{offset, b[:size]})
		b, offset = b[size:], offset+size
	}
}

// stored returns the contents that a disk holds if it has taken some of the edits.
func (n *node) stored(survives func() bool) []byte {
	b := bytes.Clone(n.syncedData)
	for _, e := range n.edits {
		if survives() {
			b = e.apply(b)
		}
	}
	return b
}

// link is a create, a rename or a removal. A name that it lacks is "".
type link struct {
	from, to string
	node     *node
}

func (l link) apply(entries map[string]*node) {
	if delete(entries, l.from); l.to != "" {
		entries[l.to] = l.node
	}
}

func (n *node) relink(l link) {
	l.apply(n.entries)
	n.links = append(n.links, l)
}

// Kill returns a copy of the disk as the end of a process leaves it: it reads the
// same, and what was not synced still is not.
func (d *Disk) Kill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{root: copies{}.of(d.root), locked: map[string]bool{}}
}

type copies map[*node]*node

func (c copies) of(n *node) *node {
	if n == nil || c[n] != nil {
		return c[n]
	}
	twin := &node{
		data: bytes.Clone(n.data), syncedData: n.syncedData, edits: slices.Clone(n.edits),
		entries: c.ofAll(n.entries), syncedEntries: c.ofAll(n.syncedEntries),
	}
	for _, l := range n.links {
		twin.links = append(twin.links, link{l.from, l.to, c.of(l.node)})
	}
	c[n] = twin
	return twin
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
	return &Disk{root: d.root.cut(func() bool { return seed != 0 && random.IntN(2) == 0 }), locked: map[string]bool{}}
}

// Settled returns a copy of the disk on which every change has been stored.
func (d *Disk) Settled() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{root: d.root.cut(func() bool { return true }), locked: map[string]bool{}}
}

func (n *node) cut(survives func() bool) *node {
	if !n.isDir() {
		b := n.stored(survives)
		return &node{data: bytes.Clone(b), syncedData: b}
	}
	entries, behind := maps.Clone(n.syncedEntries), map[string]bool{}
	for _, l := range n.links {
		if !behind[l.from] && !behind[l.to] && survives() {
			l.apply(entries)
		} else {
			behind[l.from], behind[l.to] = l.from != "", l.to != ""
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entries[name] = entries[name].cut(survives)
	}
	return &node{entries: entries, syncedEntries: maps.Clone(entries)}
}
