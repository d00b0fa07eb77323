package chain

import (
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// A small request can meet an ACL of a megabyte. This file weighs a write or a multiRead by those that it will meet.

// longACLs counts each once, as its verdict is remembered for a request's other parts.
type longACLs map[acl.List]bool

// unitsFor takes the zero list of a znode that is in no tree too.
func (met longACLs) unitsFor(list acl.List) int {
	if list == (acl.List{}) || list.Size() < tree.LongACL || met[list] {
		return 0
	}
	met[list] = true
	return list.Size() / bytesPerUnit
}

// weighACLs goes by the committed tree, so that a learner can hold its writes back too. It needs the state's lock.
func (c *Client) weighACLs(next *request) {
	if !c.chain.tree.HasLongACLs() || c.who.BypassesACLs() {
		return
	}
	next.aclUnits = 0
	met := longACLs{}
	var n tree.Node
	for op := range next.Operations(next.size) {
		path := op.Path
		if op.Op.IsCreate() || op.Op.Plain() == proto.OpDelete || op.Op == proto.OpDeleteContainer {
			path = tree.Parent(path)
		}
		if c.chain.tree.Load(path, &n) {
			next.aclUnits += met.unitsFor(n.ACL)
		}
	}
}
