package chain

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// A query is a listing that looks at each znode: one that filters, adds details, descends or pages.
// Only a bound on its size is known until it is encoded, and only then can it fail for a child.

const (
	// Each page passes over the whole directory. So a page is allowed a fixed share of it, and
	// all the pages together cost no more than a few listings.
	pagesPerListing = 16
	minPageBytes    = 1 << 20

	// namesPerLoad is what it costs to look at a znode, and not only at its name.
	namesPerLoad = 2
	// pageEntrySize is the memory that picking a page takes for each of its names.
	pageEntrySize = 96
)

type query struct {
	proto.Details
	limit    int
	maxBytes int // Of a page.
	after    []byte
}

// view is what a reply is encoded from.
type view struct {
	names tree.Names
	// These are only for queries.
	who  *auth.Principal
	room *int // For the paths of all the reply's recursive listings.
}

func (c *Client) view(cost cost, hasQueries bool) (v view) {
	if v.names = c.names(cost); hasQueries {
		v.who, v.room = c.who.Frozen(), new(cost.pathBytes)
	}
	return v
}

// load reports whether the client may read the znode.
func (v view) load(place tree.Place, n *tree.Node, p *pacer) bool {
	v.names.Load(place, n)
	p.step(n.ACL.Size())
	return v.who.May(n.ACL, acl.Read)
}

func isQuery(req *proto.Request) bool {
	return req.Details != proto.Details{} || req.Op == proto.OpListRecursive || req.Op == proto.OpListPage
}

func (f *finding) findQuery(req *proto.Request, below tree.Contents, maxFrame int) {
	q := &query{Details: req.Details, limit: int(req.Limit), after: req.Data}
	children := int(f.node.Children)
	f.query, f.cost.names = q, (1+children)*namesPerLoad
	listed := children*q.entrySize() + below.ChildNames
	switch req.Op {
	case proto.OpListRecursive:
		all, likely := below.Descendants*lengthSize+below.DescendantPaths, min(q.limit, below.Descendants)
		f.cost.bytes, f.cost.pathBytes, f.cost.names = lengthSize+all, all, (1+likely)*namesPerLoad
		if likely < below.Descendants {
			f.cost.unlikely = all - likely*(all/below.Descendants)
		}
	case proto.OpListPage:
		q.maxBytes = min(max(listed/pagesPerListing, minPageBytes), listed)
		each := listed / max(children, 1)
		q.limit = max(min(q.limit, q.maxBytes/max(each, 1)), 1)
		likely := 4*lengthSize + proto.StatSize + (q.limit+1)*each
		// The last name may pass maxBytes, and comes twice.
		f.cost.bytes = max(4*lengthSize+proto.StatSize+q.maxBytes+2*min(below.ChildNames, maxFrame)+q.entrySize(), q.limit*pageEntrySize, likely)
		f.cost.unlikely = f.cost.bytes - likely
	default:
		if f.cost.bytes = lengthSize + listed + f.tailSize(); q.WithData {
			f.cost.bytes += children*lengthSize + below.ChildData
		}
	}
}

// addACLs counts those that the query at parent may have to judge, until it is clear that the reply is long.
func (c *cost) addACLs(names tree.Names, parent tree.Place, descends bool) {
	var n tree.Node
	for place := range names.Children(parent) {
		if c.isLong() {
			return
		}
		names.Load(place, &n)
		if c.aclBytes += n.ACL.Size(); descends {
			c.addACLs(names, place, true)
		}
	}
}

// entrySize is that of a child, without its name and its data.
func (q *query) entrySize() int {
	if q.WithStat {
		return lengthSize + proto.StatSize
	}
	return lengthSize
}

// appendQuery appends f's whole result. What it has appended is of no use if it fails.
func (f *finding) appendQuery(b []byte, v view, p *pacer) ([]byte, proto.Code) {
	switch f.op {
	case proto.OpListRecursive:
		return f.appendDescendants(b, v, p)
	case proto.OpListPage:
		page, next := f.query.page(v.names.Children(f.place), p)
		b, code := f.appendChildren(b, page, v, p)
		return jute.AppendBuffer(b, next), code
	}
	return f.appendChildren(b, v.names.Children(f.place), v, p)
}

// appendChildren fails if it would tell anything but the name of a child that the client may not read.
func (f *finding) appendChildren(b []byte, children iter.Seq2[tree.Place, []byte], v view, p *pacer) (_ []byte, code proto.Code) {
	q := f.query
	var n tree.Node
	appendEach := func(isWanted bool, add func(name []byte)) {
		at, count := len(b), 0
		if b = jute.AppendInt32(b, 0); !isWanted || code != proto.OK {
			return
		}
		for place, name := range children {
			if p.step(len(name)); q.Details != (proto.Details{}) {
				if !v.load(place, &n, p) {
					code = proto.NoAuth
					return
				}
			}
			if q.Filter.Passes(n.IsEphemeral()) {
				add(name)
				count++
			}
		}
		binary.BigEndian.PutUint32(b[at:], uint32(count))
	}
	appendEach(true, func(name []byte) { b = jute.AppendBuffer(b, name) })
	if b = f.node.ClientStat().Append(b); f.op != proto.OpFilteredList {
		appendEach(q.WithStat, func([]byte) { b = n.ClientStat().Append(b) })
		appendEach(q.WithData, func([]byte) {
			b = jute.AppendBuffer(b, n.Data)
			p.step(len(n.Data))
		})
	}
	return b, code
}

// page picks the children that come next, before any filter. Unless they are the last, it also returns the name to go on from.
func (q *query) page(children iter.Seq2[tree.Place, []byte], p *pacer) (_ iter.Seq2[tree.Place, []byte], next []byte) {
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
	for place, name := range children {
		if p.step(len(name)); bytes.Compare(name, q.after) > 0 {
			least.Add(child{name, place})
		}
	}
	first, more := least.Sorted()
	count := 0
	for size := 0; count < len(first) && size < q.maxBytes; count++ {
		size += q.entrySize() + len(first[count].name)
	}
	if more > 0 || count < len(first) {
		next = first[count-1].name
	}
	return func(yield func(tree.Place, []byte) bool) {
		for _, c := range first[:count] {
			if !yield(c.place, c.name) {
				return
			}
		}
	}, next
}

// appendDescendants goes breadth first, and leaves out each znode that the client may not read, with all below it.
func (f *finding) appendDescendants(b []byte, v view, p *pacer) ([]byte, proto.Code) {
	at, count := len(b), 0
	b = jute.AppendInt32(b, 0)
	var n tree.Node
	for due := []tree.Place{f.place}; len(due) > 0 && count < f.query.limit; due = due[1:] {
		parent := v.names.AppendPath(nil, due[0])
		for place, name := range v.names.Children(due[0]) {
			size := len(parent) + len("/") + len(name)
			if *v.room -= lengthSize + size; *v.room < 0 { // Those left out count too, which bounds the work.
				return b, proto.MarshallingError
			}
			p.step(size)
			if !v.load(place, &n, p) {
				continue
			}
			b = append(append(append(jute.AppendInt32(b, size), parent...), '/'), name...)
			if count++; count == f.query.limit {
				break
			}
			if n.Children > 0 {
				due = append(due, place)
			}
		}
	}
	binary.BigEndian.PutUint32(b[at:], uint32(count))
	return b, proto.OK
}
