package bucket

import (
	"context"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// narrowToSubtree returns the pieces of a route that a reader of the changes at or below a path needs: the blocks that may
// hold one, each with the rest of its run before it, which names its authors. The first and last segments stay whole,
// so that the reader still sees where its range, or the history before a gap, begins and ends.
func (v *timelineView) narrowToSubtree(ctx context.Context, route []objectInfo, path string) (pieces []objectInfo) {
	if path == "" || path == "/" || len(route) <= 2 {
		return route
	}
	terms := []indexTerm{{changeOf, path}, {changeBelow, path}}
	v.prepareLookUps(ctx, route[1:len(route)-1], terms...)
	// needsRun says that the piece after this one needs the run that it begins in. Next is its first record, if that is known.
	var needsRun bool
	var next *txn.Header
	for i, segment := range slices.Backward(route) {
		h, isIndexed := blockHits{}, false
		if i > 0 && i < len(route)-1 {
			h, isIndexed = v.lookUp(ctx, segment, terms...)
		}
		if !isIndexed {
			pieces, needsRun, next = append(pieces, segment), true, nil
			continue
		}
		for j, k := range slices.Backward(h.blocks) {
			isInRun := needsRun && (next == nil || next.Continues(&k.last))
			needsRun, next = h.hits[j] || isInRun && !k.isBroken, &k.first
			h.hits[j] = h.hits[j] || isInRun
		}
		own := v.pieces(h, route[i-1].last, segment.last)
		if len(own) > len(h.blocks)/2 { // One request then does better than many.
			own = []objectInfo{segment}
		}
		slices.Reverse(own)
		pieces = append(pieces, own...)
	}
	slices.Reverse(pieces)
	return pieces
}
