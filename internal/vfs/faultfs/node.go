package faultfs

import "bytes"

const sectorSize = 512

// node is a file or a directory. It holds what reads see, what has been synced, and the changes between them.
type node struct {
	data, syncedData []byte // syncedData is shared among copies, and so never changed in place.
	edits            []edit

	entries, syncedEntries map[string]*node
	links                  []link
}

func newDir() *node { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }

func (n *node) isDir() bool { return n.entries != nil }

// edit writes within one sector. With nil data it sets the size to offset, and with empty data it only raises it.
type edit struct {
	offset int
	data   []byte
}

func (e edit) apply(b []byte) []byte {
	end := e.offset + len(e.data)
	if end > len(b) {
		b = append(b, make([]byte, end-len(b))...)
	}
	if e.data == nil {
		return b[:end]
	}
	copy(b[e.offset:], e.data)
	return b
}

func (n *node) edit(e edit) {
	n.data = e.apply(n.data)
	n.edits = append(n.edits, e)
}

func (n *node) write(b []byte, offset int) {
	b = bytes.Clone(b) // The edits outlive the call.
	for len(b) > 0 {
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

func allSurvive() bool { return true }

// link is a create, a rename or a removal. A name that it lacks is "".
type link struct {
	from, to string
	node     *node
}

func (l link) apply(entries map[string]*node) {
	delete(entries, l.from)
	if l.to != "" {
		entries[l.to] = l.node
	}
}

func (n *node) relink(l link) {
	l.apply(n.entries)
	n.links = append(n.links, l)
}
