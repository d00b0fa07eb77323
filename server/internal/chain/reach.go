package chain

import (
	"cmp"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// A small request can take a whole subtree. This file weighs it by the tree's counts before it runs, whether or not it will succeed.

// reach returns what op will take of the znodes at or below path, which is op's own or below that. It leaves out
// the znode that op names, and what the size of its reply will show there. It needs the state's lock.
func (c *Chain) reach(op *proto.Request, path string) (requests, bytes int) {
	var n tree.Node
	if !c.tree.Load(path, &n) {
		return 0, 0
	}
	below := c.tree.Names().Measure(c.tree.Place(path))
	znodes, meanPath := below.Descendants, (below.DescendantPaths+len(path))/(below.Descendants+1)
	if path != op.Path {
		znodes++
	}
	switch znodes = min(znodes, int(op.Limit)); {
	case op.Op == proto.OpRemoveRecursive:
		znodes = min(znodes, c.cfg.Network.MaxFrame/(proto.DeleteSize+meanPath))
		return znodes, znodes * (proto.DeleteSize + meanPath)
	case path == op.Path:
	case op.Op == proto.OpListRecursive:
		return 1, znodes * meanPath
	case op.WithData && cmp.Or(tree.Parent(path), "/") == op.Path:
		return 1, len(n.Data)
	}
	return 0, 0
}

// weighRemovals must come just before a write waits for its place in the window.
func (c *Chain) weighRemovals(write *request) {
	c.state.step.RLock()
	defer c.state.step.RUnlock()
	write.isUnweighed = false
	for op := range write.Operations(write.size) {
		if op.Op == proto.OpRemoveRecursive {
			znodes, _ := c.reach(op, op.Path)
			write.removals = min(write.removals+znodes, c.cfg.Network.MaxFrame/proto.DeleteSize)
		}
	}
}

func (next *request) removesRecursively() bool {
	for op := range next.Operations(next.size) {
		if op.Op == proto.OpRemoveRecursive {
			return true
		}
	}
	return false
}
