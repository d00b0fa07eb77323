package subtree

import (
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// SequenceNumber returns the number that a path ends in, if that looks like a
// sequential name's. Ten digits with no zero in front are more often a Unix time.
func SequenceNumber(name string) (int32, bool) {
	const digits = 10
	if len(name) < digits || name[len(name)-digits] != '0' {
		return 0, false
	}
	number, err := strconv.ParseUint(name[len(name)-digits:], 10, 31)
	return int32(number), err == nil
}

// WithoutNeedlessCounters drops each counter that has counted only children which
// are among targets and have no number. It never gave a name, and their creates raise it.
func WithoutNeedlessCounters(targets []Target) []Target {
	plain := map[string]int32{}
	for _, t := range targets {
		if _, isNumbered := SequenceNumber(t.Path); !isNumbered && t.Path != "/" {
			plain[path.Dir(t.Path)]++
		}
	}
	targets = slices.Clone(targets)
	for i, t := range targets {
		if t.Want <= plain[t.Path] {
			targets[i].Want = 0
		}
	}
	return targets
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
