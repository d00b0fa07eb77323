package chain

import (
	"bytes"
	"iter"
	"math/rand/v2"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file picks the names for a page of a sorted listing, from a directory that is in no order.

const (
	// Each page passes over the whole directory. So a page is allowed a fixed share of it, and
	// all the pages together cost no more than a few listings.
	pagesPerListing = 16 // With Stats. A page without them may have as many bytes.
	leastPages      = 4
	minPageBytes    = 1 << 20
	// samplesPerPage puts the estimate of a page's end within a few percent.
	samplesPerPage = 256

	// pageEntrySize is the memory that picking a page takes for each of its names.
	pageEntrySize = 96
)

func (f *finding) sizePage(below tree.Contents, maxFrame int) {
	q, children := f.query, int(f.node.Children)
	listed := children*q.entrySize() + below.ChildNames
	withStats := children*(lengthSize+proto.StatSize) + below.ChildNames
	q.maxBytes = min(max(min(withStats/pagesPerListing, listed/leastPages), minPageBytes), listed)
	each := listed / max(children, 1)
	share := q.maxBytes / max(each, 1)
	q.limit, q.isShare = max(min(q.limit, share), 1), share < min(q.limit, children)
	likely := 4*lengthSize + proto.StatSize + (q.limit+1)*each
	// The last name may pass maxBytes, and comes twice.
	f.cost.bytes = max(4*lengthSize+proto.StatSize+q.maxBytes+2*min(below.ChildNames, maxFrame)+q.entrySize(), q.limit*pageEntrySize, likely)
	f.cost.unlikely = f.cost.bytes - likely
}

// page picks the children that come next, before any filter. Unless they are the last, it also returns the name to go on from.
func (q *query) page(children iter.Seq2[tree.Place, []byte], p *pacer) (page selection, next []byte) {
	type child struct {
		name  []byte
		place tree.Place
	}
	var compared int
	least := base.NewLeast(q.limit, func(a, b child) int {
		if compared++; compared%namesPerUnit == 0 {
			p.step(len(a.name))
		}
		return bytes.Compare(a.name, b.name)
	})
	end, goesOn := q.estimateEnd(children, p), false
	if q.isShare {
		least.Grow(q.limit + q.limit/4)
	}
	for place, name := range children {
		switch p.step(len(name)); {
		case end != nil && bytes.Compare(name, end) > 0:
			goesOn = true
		case bytes.Compare(name, q.after) > 0:
			least.Add(child{name, place})
		}
	}
	first, more := least.Sorted()
	for page.count < len(first) && page.count*q.entrySize()+page.nameBytes < q.maxBytes {
		page.count, page.nameBytes = page.count+1, page.nameBytes+len(first[page.count].name)
	}
	if goesOn || more > 0 || page.count < len(first) {
		next = first[page.count-1].name
	}
	first = first[:page.count]
	page.all = func(yield func(tree.Place, []byte) bool) {
		for _, c := range first {
			if !yield(c.place, c.name) {
				return
			}
		}
	}
	return page, next
}

// estimateEnd returns a child's name that is a little past the page, or nil. Children come newest first, and so
// mostly in falling order, where each would otherwise be picked only to be dropped for the next.
func (q *query) estimateEnd(children iter.Seq2[tree.Place, []byte], p *pacer) []byte {
	stride := q.limit / samplesPerPage
	if !q.isShare || stride < 2 {
		return nil
	}
	samples, due := base.NewLeast(q.limit/stride+samplesPerPage/8, bytes.Compare), 0
	for _, name := range children {
		if due--; due < 0 { // Even gaps could fall in step with a pattern in the names.
			if due = rand.IntN(2*stride - 1); bytes.Compare(name, q.after) > 0 {
				samples.Add(name)
			}
		}
		p.step(0)
	}
	if first, more := samples.Sorted(); more > 0 {
		return first[len(first)-1]
	}
	return nil
}
