package subtree

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// sequenceNumber returns the number that a path ends in, if that looks like a
// sequential name's. Ten digits with no zero in front are more often a Unix time.
func sequenceNumber(name string) (int32, bool) {
	const digits = 10
	if len(name) < digits || name[len(name)-digits] != '0' {
		return 0, false
	}
	number, err := strconv.ParseUint(name[len(name)-digits:], 10, 31)
	return int32(number), err == nil
}

// ChildNames sums up the children that a znode is about to be given.
type ChildNames struct {
	Next  int32 // One above the highest number in their names.
	plain int32
}

// Add takes a child's name or path.
func (c *ChildNames) Add(name string) {
	if number, ok := sequenceNumber(name); ok {
		c.Next = max(c.Next, number+1)
	} else {
		c.plain++
	}
}

// Needed returns counter, or 0 if that has counted only these children and they have
// no number. It then never gave a name, and their creates raise it.
func (c *ChildNames) Needed(counter int32) int32 {
	if counter <= c.plain {
		return 0
	}
	return counter
}

// setsCounters reports whether the leader lets this session set a counter with
// [proto.RaiseCounter]. It asks with a multi that must fail, and only a leader that
// has set the counter comes as far as the last part.
func setsCounters(do func(proto.Request) (client.Reply, error)) (bool, error) {
	const parent, counter = "/paddock-counter-probe", 7
	open := acl.Open.Entries()
	probe := join(slices.Concat(
		[]proto.Request{{Op: proto.OpCreate, Path: parent, ACL: open}},
		proto.RaiseCounter(parent, counter),
		[]proto.Request{
			{Op: proto.OpCreate, Path: parent + "/", Mode: proto.PersistentSequential, ACL: open},
			{Op: proto.OpDelete, Path: fmt.Sprintf("%s/%010d", parent, counter), Version: proto.AnyVersion},
			{Op: proto.OpCheck, Path: parent, Version: 1},
		},
	))
	reply, err := do(probe)
	_, code := reply.Refusal(probe)
	return code == proto.BadVersion, err
}
