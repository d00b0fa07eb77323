package chain

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// A query is a listing that looks at each znode: one that filters, adds details, descends or pages.
// Only a bound on its size is known until it is encoded, and only then can it fail for a child.

// namesPerLoad is what it costs to look at a znode, and not only at its name.
const namesPerLoad = 2

type query struct {
	proto.Details
	limit    int
	maxBytes int  // Of a page.
	isShare  bool // Whether the page is bounded by its share of the directory, and so need not be exact.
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
	switch req.Op {
	case proto.OpListRecursive:
		all, likely := below.Descendants*lengthSize+below.DescendantPaths, min(q.limit, below.Descendants)
		f.cost.bytes, f.cost.pathBytes, f.cost.names = lengthSize+all, all, (1+likely)*namesPerLoad
		if likely < below.Descendants {
			f.cost.unlikely = all - likely*(all/below.Descendants)
		}
	case proto.OpListPage:
		f.sizePage(below, maxFrame)
	default:
		if f.cost.bytes = lengthSize + children*q.entrySize() + below.ChildNames + f.tailSize(); q.WithData {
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
	below := v.names.Measure(f.place)
	return f.appendChildren(b, selection{v.names.Children(f.place), int(f.node.Children), below.ChildNames, below.ChildData}, v, p)
}

// selection is some children, before any filter.
type selection struct {
	all                         iter.Seq2[tree.Place, []byte]
	count, nameBytes, dataBytes int
}

// appendChildren fails if it would tell anything but the name of a child that the client may not read.
func (f *finding) appendChildren(b []byte, children selection, v view, p *pacer) ([]byte, proto.Code) {
	// One pass fills all three vectors, each where it would begin if no child were filtered out. They then move up.
	q, countAt := f.query, len(b)
	statsAt := countAt + lengthSize*(2+children.count) + children.nameBytes + proto.StatSize
	dataAt := statsAt + children.count*(q.entrySize()-lengthSize) + lengthSize
	end := dataAt
	if q.WithData {
		end += children.count*lengthSize + children.dataBytes
	}
	b = jute.AppendInt32(slices.Grow(b, end-countAt), 0)
	stats, data := b[statsAt:statsAt], b[dataAt:dataAt]
	var count, withStat, withData int
	var n tree.Node
	for place, name := range children.all {
		if p.step(len(name)); q.Details != (proto.Details{}) && !v.load(place, &n, p) {
			return b, proto.NoAuth
		}
		if !q.Filter.Passes(n.IsEphemeral()) {
			continue
		}
		if b, count = jute.AppendBuffer(b, name), count+1; q.WithStat {
			stats, withStat = n.ClientStat().Append(stats), withStat+1
		}
		if q.WithData {
			data, withData = jute.AppendBuffer(data, n.Data), withData+1
			p.step(len(n.Data))
		}
	}
	binary.BigEndian.PutUint32(b[countAt:], uint32(count))
	if b = f.node.ClientStat().Append(b); f.op != proto.OpFilteredList {
		b = append(jute.AppendInt32(b, withStat), stats...)
		b = append(jute.AppendInt32(b, withData), data...)
	}
	return b, proto.OK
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
