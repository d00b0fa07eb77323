package chain

import (
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// A read has two steps. This file has the first, which looks znodes up and changes
// nothing. So the reply's cost is known, and can be waited for, before it is made.

const lengthSize = 4

// finding is a znode as a read found it.
type finding struct {
	op    proto.Op
	code  proto.Code
	node  tree.Node
	place tree.Place // Only if it is to be listed.
	query *query     // Nil unless the listing must look at each child.
	cost  cost
}

// isOfOneNode reports whether op is answered from the finding of its path.
func isOfOneNode(op proto.Op) bool {
	switch op {
	case proto.OpGetData, proto.OpExists, proto.OpGetACL, proto.OpGetAllChildrenNumber, proto.OpCheckNotExists, proto.OpCheckStat:
		return true
	}
	return isListing(op)
}

func isListing(op proto.Op) bool {
	switch op {
	case proto.OpGetChildren, proto.OpGetChildren2, proto.OpFilteredList, proto.OpDetailedList, proto.OpListRecursive, proto.OpListPage:
		return true
	}
	return false
}

// find fills c.found for [Client.answer], which must follow under the same hold of the state's lock.
func (c *Client) find(read *request) (total cost) {
	switch {
	case read.code != proto.OK:
	case isOfOneNode(read.Op):
		c.findNode(&read.Request, c.newFinding())
		if total = c.found[0].cost; isQuery(&read.Request) {
			return c.finishCost(read, total)
		}
	case read.Op == proto.OpMultiRead:
		return c.finishCost(read, c.findParts(read))
	case read.Op == proto.OpGetEphemerals:
		count, pathBytes := c.chain.tree.MeasureEphemerals(c.Session)
		all := lengthSize*count + pathBytes
		return c.finishCost(read, cost{bytes: lengthSize + all, pathBytes: all, names: count * namesPerUnit}) // Each path is built and sorted.
	}
	return total
}

// finishCost is for a reply that can hold many znodes' data, or many paths. Without a limit,
// one request could ask for the same large node tens of thousands of times.
func (c *Client) finishCost(read *request, total cost) cost {
	limit := max(64<<20, min(2*c.chain.cfg.Network.MaxFrame, 1<<30))
	if !total.fit(limit) && (read.WithData || read.Op == proto.OpMultiRead) {
		c.chain.log.Warn("refused a read whose reply is too large; split it", "call", read.Op.Call(), "session", zxid.Hex(c.Session), "limit", limit)
		read.code = proto.MarshallingError
		return cost{}
	}
	for i := 0; read.isExtended && i < len(c.found); i++ {
		if f := &c.found[i]; f.query != nil {
			total.addACLs(c.chain.tree.Names(), f.place, f.op == proto.OpListRecursive)
		}
	}
	return total
}

func (c *Client) newFinding() *finding {
	c.found = slices.Grow(c.found, 1)[:len(c.found)+1]
	return &c.found[len(c.found)-1]
}

func (c *Client) findNode(req *proto.Request, f *finding) {
	*f = finding{op: req.Op}
	perms := acl.Read
	if req.Op == proto.OpGetACL {
		perms |= acl.Admin
	}
	if f.code = c.lookUp(req.Path, perms, &f.node); f.code != proto.NoNode {
		f.cost.aclBytes = f.node.ACL.Size()
	}
	if f.code == proto.NoNode || c.speaksKeeper {
		c.findUnstored(req, f)
	}
	if req.Op == proto.OpExists && strings.Contains(req.Path, "\x00") {
		f.code = proto.BadArguments
	}
	switch f.cost.bytes = lengthSize; {
	case f.code != proto.OK:
	case req.Op == proto.OpGetData:
		f.cost.bytes += len(f.node.Data) + proto.StatSize
	case req.Op == proto.OpExists:
		f.cost.bytes = proto.StatSize
	case req.Op == proto.OpGetACL:
		f.cost.bytes += f.cost.aclBytes + proto.StatSize
	case isListing(req.Op):
		f.place = c.chain.tree.Place(req.Path)
		if contents := c.chain.tree.Names().Measure(f.place); isQuery(req) {
			f.findQuery(req, contents, c.chain.cfg.Network.MaxFrame)
		} else {
			f.cost.names = int(f.node.Children)
			f.cost.bytes += lengthSize*f.cost.names + contents.ChildNames + f.tailSize()
		}
	}
}

func (c *Client) lookUp(path string, perms int32, n *tree.Node) proto.Code {
	switch {
	case !c.chain.tree.Load(path, n):
		return proto.NoNode
	case !c.who.May(n.ACL, perms):
		return proto.NoAuth
	}
	return proto.OK
}

// forgetFound lets go of the znodes' data. It leaves a survey's findings as they are.
func (c *Client) forgetFound() { c.found = base.Recycle(c.found, sliceUnits) }

// appendContents appends the data or the children.
func (f *finding) appendContents(b []byte, names tree.Names, p *pacer) []byte {
	switch f.op {
	case proto.OpExists:
		return b
	case proto.OpGetData:
		return jute.AppendBuffer(b, f.node.Data)
	}
	if b = jute.AppendInt32(b, f.node.Children); f.node.Children == 0 { // Then names need not be frozen.
		return b
	}
	return appendNames(b, names, f.place, p)
}

func appendNames(b []byte, names tree.Names, parent tree.Place, p *pacer) []byte {
	for _, name := range names.Children(parent) {
		b = jute.AppendBuffer(b, name)
		p.step(len(name))
	}
	return b
}

// appendTail appends what follows the contents.
func (f *finding) appendTail(b []byte) []byte {
	if f.op != proto.OpGetChildren {
		b = f.node.ClientStat().Append(b)
	}
	if f.op == proto.OpDetailedList { // It has asked for no details, so their vectors are empty.
		b = jute.AppendInt32(jute.AppendInt32(b, 0), 0)
	}
	return b
}

func (f *finding) tailSize() int {
	switch f.op {
	case proto.OpGetChildren:
		return 0
	case proto.OpDetailedList:
		return proto.StatSize + 2*lengthSize
	}
	return proto.StatSize
}

// mustSeeWhole reports whether a read has to wait for the end of a transaction that is half applied.
// One that shows nothing of it need not: it comes before that transaction.
func (c *Chain) mustSeeWhole(read *request) bool {
	if isOfOneNode(read.Op) && read.Op != proto.OpGetAllChildrenNumber && !isQuery(&read.Request) {
		return c.tree.ShowsPartOf(c.commit.applying, read.Path)
	}
	return read.Op != proto.OpPing
}

// shownZxid is the last whose events have all been queued.
func (c *Chain) shownZxid() int64 {
	if c.commit.applying != 0 {
		return c.commit.before
	}
	return c.tree.Zxid()
}
