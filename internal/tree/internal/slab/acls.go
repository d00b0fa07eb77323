package slab

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// LongACL is the size in bytes from which an ACL takes longer to judge than a small write does to run.
const LongACL = 1 << 10

// aclTable numbers the ACLs that are in use. Number 0 takes no room in a record, so it is always [acl.Open]'s.
type aclTable struct {
	lists table[acl.List]
	uses  map[acl.List]aclUse // A frozen table has none.
	long  int                 // How many of those are long.
}

type aclUse struct{ number, nodes uint32 }

func (t *aclTable) hold(list acl.List) uint32 {
	if list == acl.Open {
		return 0
	}
	use := t.uses[list]
	if use.nodes++; use.nodes == 1 {
		use.number = t.lists.add(list)
		t.countLong(list, 1)
	}
	t.uses[list] = use
	return use.number
}

func (t *aclTable) release(number uint32) {
	if number == 0 {
		return
	}
	list := *t.lists.read(number)
	if nodes := t.uses[list].nodes - 1; nodes > 0 {
		t.uses[list] = aclUse{number, nodes}
		return
	}
	delete(t.uses, list)
	t.lists.remove(number)
	t.countLong(list, -1)
}

func (t *aclTable) countLong(list acl.List, change int) {
	if list != (acl.List{}) && list.Size() >= LongACL {
		t.long += change
	}
}

// HasLongACLs reports whether any node has one of [LongACL] bytes or more.
func (s *Slab) HasLongACLs() bool { return s.acls.long > 0 }

// ACLs yields, once each, [acl.Open] and those that nodes have.
func (s *Nodes) ACLs() iter.Seq[acl.List] {
	return func(yield func(acl.List) bool) {
		for _, list := range s.acls.lists.all() {
			if *list != (acl.List{}) && !yield(*list) {
				return
			}
		}
	}
}
