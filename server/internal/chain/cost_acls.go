package chain

import (
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// A small request can meet an ACL of a megabyte. This file weighs a write or a multiRead by those that it will meet,
// and spares an event the cost of one for each watcher.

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
		if op.Op.IsCreate() || op.Op.Plain().IsDelete() {
			path = tree.Parent(path)
		}
		if c.chain.tree.Load(path, &n) {
			next.aclUnits += met.unitsFor(n.ACL)
		}
	}
}

// maxIndexedACLs bounds a commit's memory, as an index is several times its list.
const maxIndexedACLs = 4

// mayHear reports whether a watcher may be told of a znode that has this list. It is part of a commit.
func (c *Chain) mayHear(watcher *Client, list acl.List) bool {
	s := &c.commit
	if list.Size() < tree.LongACL {
		return watcher.who.May(list, acl.Read)
	}
	if s.readers[list] == nil {
		if s.readers == nil || len(s.readers) == maxIndexedACLs {
			s.readers = map[acl.List]*auth.Readers{}
		}
		s.readers[list] = auth.NewReaders(list)
		s.spent += unitsOf(list.Size())
	}
	return s.readers[list].Has(watcher.who)
}
