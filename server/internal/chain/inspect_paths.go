package chain

import (
	"iter"
	"slices"
	"strings"
	"unique"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
)

// This file lists paths that have to be built. A znode of a few bytes can have a path of a megabyte.

// browsePaths runs paths under brief locks, and a long one counts as many. It drops those that are empty.
func (s *State) browsePaths(paths iter.Seq[string]) iter.Seq[string] {
	padded := func(yield func(string) bool) {
		for path := range paths {
			for item, left := path, unitsOf(len(path)); left > 0; item, left = "", left-1 {
				if !yield(item) {
					return
				}
			}
		}
	}
	return func(yield func(string) bool) {
		for path := range base.UnderBriefLocks(s.RLocker(), padded) {
			if path != "" && !yield(path) {
				return
			}
		}
	}
}

// Path shares its parent's path with its siblings, as the tree does. Otherwise a list could be far larger than the tree.
type Path struct {
	parent unique.Handle[string]
	rest   string
}

func newPath(path string) Path {
	parent := tree.Parent(path)
	return Path{unique.Make(parent), strings.Clone(path[len(parent):])}
}

func (p Path) String() string { return p.parent.Value() + p.rest }

// MarshalText never fails.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p Path) compare(other Path) int {
	a, b := p.parent.Value(), other.parent.Value()
	shared := min(len(a), len(b))
	if order := strings.Compare(a[:shared], b[:shared]); order != 0 {
		return order
	}
	return strings.Compare(a[shared:]+p.rest, b[shared:]+other.rest)
}

// Ephemerals returns those that the viewer may see, in order and by session, and counts the others.
func (s *Visibility) Ephemerals() (owned map[int64][]Path, hidden int) {
	c, owned := s.chain, map[int64][]Path{}
	for owner := range base.UnderBriefLocks(c.state.RLocker(), c.tree.Owners()) {
		var paths []Path
		for path := range c.state.browsePaths(c.tree.BrowseEphemerals(owner)) {
			if s.HidesWatch(path) {
				hidden++
			} else {
				paths = append(paths, newPath(path))
			}
		}
		if slices.SortFunc(paths, Path.compare); len(paths) > 0 {
			owned[owner] = slices.Compact(paths)
		}
	}
	return owned, hidden
}
