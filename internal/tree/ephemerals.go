package tree

import (
	"iter"
	"maps"
	"slices"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
)

// owned is a session's ephemerals. They are in a slice, as that is quick to copy for a reader.
type owned struct {
	refs      []slab.Ref
	index     map[slab.Ref]int32
	pathBytes int
}

func (t *Tree) addEphemeral(session int64, r slab.Ref, path string) {
	o := t.ephemerals[session]
	if o == nil {
		o = &owned{index: map[slab.Ref]int32{}}
		t.ephemerals[session] = o
	}
	o.index[r], o.refs = int32(len(o.refs)), append(o.refs, r)
	o.pathBytes += len(path)
	t.ephemeralCount++
}

func (t *Tree) removeEphemeral(session int64, r slab.Ref, path string) {
	o := t.ephemerals[session]
	if last := o.refs[len(o.refs)-1]; last != r {
		i := o.index[r]
		o.refs[i], o.index[last] = last, i
	}
	o.refs = o.refs[:len(o.refs)-1]
	delete(o.index, r)
	o.pathBytes -= len(path)
	if t.ephemeralCount--; len(o.refs) == 0 {
		delete(t.ephemerals, session)
	}
}

// Owners yields each session that has ephemerals. In a directory written by
// Apache, some may be sessions that are no longer open.
func (t *Tree) Owners() iter.Seq[int64] { return maps.Keys(t.ephemerals) }

// MeasureEphemerals returns how many znodes session owns, and the length of their paths together.
func (t *Tree) MeasureEphemerals(session int64) (count, pathBytes int) {
	if o := t.ephemerals[session]; o != nil {
		return len(o.refs), o.pathBytes
	}
	return 0, 0
}

// Owned is the ephemerals that a session had at one time.
type Owned struct{ refs []slab.Ref }

// OwnedBy is for [Names.Paths].
func (t *Tree) OwnedBy(session int64) Owned {
	if o := t.ephemerals[session]; o != nil {
		return Owned{slices.Clone(o.refs)}
	}
	return Owned{}
}

// BrowseEphemerals yields the paths that session owns, in no set order. The tree may change between two of them.
func (t *Tree) BrowseEphemerals(session int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		if o := t.ephemerals[session]; o != nil {
			for r := range o.index {
				if !yield(t.pathOf(r)) {
					return
				}
			}
		}
	}
}

func (t *Tree) pathOf(r slab.Ref) string { return string(t.nodes.AppendPath(make([]byte, 0, 128), r)) }
