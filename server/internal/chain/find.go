package chain

import (
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// A read has two steps. This file has the first, which looks znodes up and changes
// nothing. So the reply's cost is known, and can be waited for, before it is made.

const (
	// A multiRead's reply may reach the larger of these. Without a limit, one
	// request could ask for the same large node tens of thousands of times.
	maxMultiReadBytes  = 64 << 20
	maxMultiReadFrames = 2

	lengthSize      = 4
	multiHeaderSize = 9
)

// finding is a znode as a read found it.
type finding struct {
	op        proto.Op
	code      proto.Code
	node      tree.Node
	directory tree.Directory
	cost      cost
}

// find fills c.found for [Client.answer], which must follow under the same hold of the state's lock.
func (c *Client) find(read *request) (total cost) {
	if read.code != proto.OK {
		return cost{}
	}
	switch read.Op {
	case proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2, proto.OpExists, proto.OpGetACL, proto.OpGetAllChildrenNumber:
		c.findNode(&read.Request)
		return c.found[0].cost
	case proto.OpMultiRead:
		return c.findParts(read)
	case proto.OpGetEphemerals:
		count, pathBytes := c.chain.tree.MeasureEphemerals(c.Session)
		return cost{bytes: lengthSize*(1+count) + pathBytes, names: count * namesPerUnit} // Each path is built and sorted.
	}
	return cost{}
}

func (c *Client) findParts(read *request) (total cost) {
	defer c.who.RememberVerdicts()()
	c.partSizes, c.found = make([]int, len(read.Parts)), slices.Grow(c.found, len(read.Parts))
	for i := range read.Parts {
		c.chain.tree.Prefetch(i, len(read.Parts), func(i int) string { return read.Parts[i].Path })
		before, f := total.bytes, c.findNode(&read.Parts[i])
		if total.add(f.cost); f.code != proto.OK || f.op != proto.OpGetData {
			total.bytes -= proto.StatSize
		}
		c.partSizes[i] = multiHeaderSize + total.bytes - before
	}
	total.bytes += multiHeaderSize * (len(read.Parts) + 1)
	if limit := max(maxMultiReadBytes, min(maxMultiReadFrames*c.chain.cfg.Network.MaxFrame, 1<<30)); total.bytes > limit {
		c.chain.log.Warn("refused a multiRead whose reply is too large; split it", "session", zxid.Hex(c.Session), "limit", limit)
		read.code = proto.MarshallingError
		return cost{}
	}
	return total
}

func (c *Client) findNode(req *proto.Request) *finding {
	c.found = append(c.found, finding{op: req.Op})
	f, perms := &c.found[len(c.found)-1], acl.Read
	if req.Op == proto.OpGetACL {
		perms |= acl.Admin
	}
	if f.code = c.lookUp(req.Path, perms, &f.node); f.code != proto.NoNode {
		f.cost.aclBytes = f.node.ACL.Size()
	}
	if req.Op == proto.OpExists && strings.Contains(req.Path, "\x00") {
		f.code = proto.BadArguments
	}
	switch f.cost.bytes = lengthSize + proto.StatSize; {
	case f.code != proto.OK:
	case req.Op == proto.OpGetData:
		f.cost.bytes += len(f.node.Data)
	case req.Op == proto.OpGetACL:
		f.cost.bytes += f.cost.aclBytes
	case req.Op == proto.OpGetChildren || req.Op == proto.OpGetChildren2:
		f.directory, f.cost.names = c.chain.tree.Directory(req.Path), int(f.node.Children)
		f.cost.bytes += lengthSize*f.cost.names + f.directory.NameBytes
	}
	return f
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

// forgetFound lets go of the znodes' data.
func (c *Client) forgetFound() {
	clear(c.found)
	if c.found = c.found[:0]; cap(c.found) > sliceUnits {
		c.found = nil
	}
}

// appendContents appends the data or the children.
func (f *finding) appendContents(b []byte, names tree.Names, p *pacer) []byte {
	if f.op == proto.OpGetData {
		return jute.AppendBuffer(b, f.node.Data)
	}
	if b = jute.AppendInt32(b, f.node.Children); f.node.Children == 0 { // Then names need not be frozen.
		return b
	}
	return appendNames(b, names, f.directory, p)
}

func appendNames(b []byte, names tree.Names, d tree.Directory, p *pacer) []byte {
	for name := range names.Children(d) {
		b = jute.AppendBuffer(b, name)
		p.step(len(name))
	}
	return b
}

// mustSeeWhole reports whether a read has to wait for the end of a transaction that is half applied.
// One that shows nothing of it need not: it comes before that transaction.
func (c *Chain) mustSeeWhole(read *request) bool {
	switch read.Op {
	case proto.OpPing:
		return false
	case proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2, proto.OpExists, proto.OpGetACL:
		return c.tree.ShowsPartOf(c.commit.applying, read.Path)
	}
	return true
}

// shownZxid is the last whose events have all been queued.
func (c *Chain) shownZxid() int64 {
	if c.commit.applying != 0 {
		return c.commit.before
	}
	return c.tree.Zxid()
}
