package tree

import "iter"

// Roots narrows down which of a path's ancestors are in some set of paths. To
// look each one up would hash a deep path once for every level. The zero Roots is empty.
type Roots struct{ byLength map[int]int }

// Add notes a path that has joined the set.
func (r *Roots) Add(path string) {
	if r.byLength == nil {
		r.byLength = map[int]int{}
	}
	r.byLength[len(path)]++
}

// Remove undoes one [Roots.Add].
func (r *Roots) Remove(path string) {
	if r.byLength[len(path)]--; r.byLength[len(path)] == 0 {
		delete(r.byLength, len(path))
	}
}

// IsEmpty reports whether the set is.
func (r *Roots) IsEmpty() bool { return len(r.byLength) == 0 }

// Covering yields path and its ancestors, nearest first, but only those that are as long as a path in the set.
func (r *Roots) Covering(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if r.IsEmpty() {
			return
		}
		for ; len(path) > 1; path = Parent(path) {
			if r.byLength[len(path)] > 0 && !yield(path) {
				return
			}
		}
		if r.byLength[len("/")] > 0 {
			yield("/")
		}
	}
}
