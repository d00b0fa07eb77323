//go:build interop

package integration

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// These are all the places where the random requests avoid or even out a change
// from Apache 3.8.0 to 3.9.4, when they go to 3.8.0. Paddock answers as 3.9.4 does.
func TestDifferencesFrom38(t *testing.T) {
	t.Parallel()
	changes := []difference{{
		name: "event zxid", apache38: "false", paddock: "true",
		ask: func(p *probe) any {
			p.create(acl.All)
			p.must(proto.Request{Op: proto.OpGetData, Watch: true})
			reply, events := p.change()
			return len(events) == 1 && events[0].Zxid == reply.Stat.Mzxid
		},
	}, {
		name: "exists needs READ", apache38: "OK", paddock: "NoAuth",
		ask: func(p *probe) any {
			p.create(acl.Write)
			return p.do(proto.Request{Op: proto.OpExists}).Code
		},
	}, {
		name: "watch modes coexist", apache38: "1 0", paddock: "1 1",
		ask: func(p *probe) any {
			p.create(acl.All)
			p.must(proto.Request{Op: proto.OpAddWatch, WatchKind: proto.AddPersistent})
			p.must(proto.Request{Op: proto.OpGetData, Watch: true})
			return []int{p.eventsOfAChange(), p.eventsOfAChange()}
		},
	}, {
		name: "watch types 1 and 2", apache38: "OK OK 0", paddock: "NoWatcher NoWatcher 1",
		ask: func(p *probe) any {
			p.create(acl.All)
			p.must(proto.Request{Op: proto.OpAddWatch, WatchKind: proto.AddPersistent})
			return []any{
				p.watches(proto.OpRemoveWatches, proto.WatchChildren),
				p.watches(proto.OpRemoveWatches, proto.WatchData),
				p.eventsOfAChange(),
			}
		},
	}, {
		name:     "watch types 4 and 5",
		apache38: "MarshallingError MarshallingError MarshallingError 1 MarshallingError MarshallingError 1",
		paddock:  "OK OK NoWatcher 1 OK OK 0",
		ask: func(p *probe) any {
			p.create(acl.All)
			p.must(proto.Request{Op: proto.OpAddWatch, WatchKind: proto.AddPersistent})
			p.must(proto.Request{Op: proto.OpAddWatch, WatchKind: proto.AddRecursive})
			return []any{
				p.watches(proto.OpCheckWatches, proto.WatchPersistent),
				p.watches(proto.OpRemoveWatches, proto.WatchPersistent),
				p.watches(proto.OpCheckWatches, proto.WatchPersistent),
				p.eventsOfAChange(),
				p.watches(proto.OpCheckWatches, proto.WatchRecursive),
				p.watches(proto.OpRemoveWatches, proto.WatchRecursive),
				p.eventsOfAChange(),
			}
		},
	}, {
		name: "checkWatches of another's watch", apache38: "OK", paddock: "NoWatcher",
		ask: func(p *probe) any {
			p.do(proto.Request{Op: proto.OpExists, Watch: true})
			p.conn = p.server.Dial()
			return p.watches(proto.OpCheckWatches, proto.WatchData)
		},
	}, {
		name: "checkWatches of a relative path", apache38: "MarshallingError", paddock: "NoWatcher",
		ask: func(p *probe) any {
			p.must(proto.Request{Op: proto.OpAddWatch, WatchKind: proto.AddRecursive})
			return p.do(proto.Request{Op: proto.OpCheckWatches, Path: "relative", WatchKind: proto.WatchData}).Code
		},
	}, {
		name: "create2 in a multi", apache38: "1 false", paddock: "15 true",
		ask: func(p *probe) any {
			part := p.multi(p.creation(proto.OpCreate2, proto.Persistent)).Parts[0]
			return []any{part.Op, part.Stat == p.must(proto.Request{Op: proto.OpExists}).Stat}
		},
	}, {
		name: "createContainer in a multi", apache38: "1 true", paddock: "15 false",
		ask: func(p *probe) any {
			part := p.multi(p.creation(proto.OpCreateContainer, proto.Ephemeral)).Parts[0]
			return []any{part.Op, p.must(proto.Request{Op: proto.OpExists}).Stat.EphemeralOwner != 0}
		},
	}, {
		name: "bad flags in a multi", apache38: "OK OK", paddock: "MarshallingError MarshallingError",
		ask: func(p *probe) any {
			failing := proto.Request{Op: proto.OpCheck, Path: p.path}
			return []proto.Code{
				p.multi(p.creation(proto.OpCreate, 7)).Code,
				p.multi(failing, p.creation(proto.OpCreate, proto.TTL)).Code,
			}
		},
	}, {
		name: "check outside a multi", apache38: "NoNode open", paddock: "Unimplemented closed",
		ask: func(p *probe) any {
			return []any{p.do(proto.Request{Op: proto.OpCheck}).Code, p.state()}
		},
	}, {
		name: "deleteContainer from a client", apache38: "BadArguments OK", paddock: "OK NoNode",
		ask: func(p *probe) any {
			p.must(p.creation(proto.OpCreateContainer, proto.Container))
			return []proto.Code{p.do(proto.Request{Op: proto.OpDeleteContainer}).Code, p.do(proto.Request{Op: proto.OpExists}).Code}
		},
	}, {
		name: "IPv6 in an ACL", apache38: "InvalidACL NoNode", paddock: "OK NoAuth",
		ask: func(p *probe) any {
			create := proto.Request{Op: proto.OpCreate, ACL: []acl.Entry{{Perms: acl.All, Scheme: "ip", ID: "2001:db8::/32"}}}
			return []proto.Code{p.do(create).Code, p.do(proto.Request{Op: proto.OpGetData}).Code}
		},
	}}
	for i := range changes {
		changes[i].apache = changes[i].paddock
	}
	checkDifferences(t, changes)
}
