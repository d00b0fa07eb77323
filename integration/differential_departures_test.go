//go:build interop

package integration

import (
	"cmp"
	"testing"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// In these places Paddock means to differ from Apache.
func TestDeparturesFromApache(t *testing.T) {
	checkDifferences(t, []difference{{
		name: "null string", apache: "MarshallingError", paddock: "OK",
		ask: func(p *probe) any {
			frame := p.conn.Encode(proto.Request{Op: proto.OpGetACL})
			if err := p.conn.SendRaw(jute.AppendBuffer(frame[:len(frame)-4], nil)); err != nil {
				return err
			}
			return p.receive().Code
		},
	}, {
		name:   "an undecodable write has a zxid of its own",
		apache: "MarshallingError 0", apache38: "MarshallingError 1", paddock: "MarshallingError 1",
		ask: func(p *probe) any {
			before := p.must(p.creation(proto.OpCreate, proto.Persistent))
			p.sendMalformedWrite()
			reply := p.receive()
			return []any{reply.Code, reply.Zxid - before.Zxid}
		},
	}, {
		name: "sasl", apache: "OK open", paddock: "AuthFailed closed",
		ask: func(p *probe) any {
			return []any{p.do(proto.Request{Op: proto.OpSASL, Data: []byte{}}).Code, p.state()}
		},
	}, {
		name: "createSession as a request", apache: "a second handshake", paddock: "Unimplemented closed",
		ask: func(p *probe) any {
			frame := p.conn.Encode(proto.Request{Op: proto.OpCreateSession})
			if err := p.conn.SendRaw(jute.Close(jute.AppendInt32(frame, p.conn.Handshake.TimeoutMs), 0)); err != nil {
				return err
			}
			if reply := p.receive(); reply.Xid != 0 {
				return []any{reply.Code, p.state()}
			}
			return "a second handshake"
		},
	}, {
		name: "auth waits its turn", apache: "100 1", isRace: true, paddock: "1 100",
		ask: func(p *probe) any {
			p.send(p.creation(proto.OpCreate, proto.Persistent), proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("ann:1")})
			return []proto.Op{p.receive().Op, p.receive().Op}
		},
	}, {
		name: "setACL in flight", apache: "OK OK", isRace: true, paddock: "OK NoAuth",
		ask: func(p *probe) any {
			p.create(acl.All)
			p.send(
				proto.Request{Op: proto.OpSetACL, Path: p.path, ACL: []acl.Entry{acl.Anyone(acl.Read)}},
				proto.Request{Op: proto.OpSetData, Path: p.path},
			)
			return []proto.Code{p.receive().Code, p.receive().Code}
		},
	}, {
		name: "a quota counts a multi's earlier parts", apache: "OK", paddock: "QuotaExceeded",
		ask: func(p *probe) any {
			p.create(acl.All)
			at := func(path, data string) proto.Request {
				return proto.Request{Op: proto.OpCreate, Path: path, Data: []byte(data), ACL: acl.Open.Entries()}
			}
			quota := tree.QuotaPath + p.path
			p.must(at(quota, ""))
			p.must(at(quota+tree.LimitsNode, "count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=2"))
			p.must(at(quota+tree.StatsNode, "count=0,bytes=0"))
			return p.multi(at(p.path+"/a", ""), at(p.path+"/b", "")).Parts[1].Code
		},
	}, {
		name: "deleteContainer needs DELETE", apache: "OK", apache38: "BadArguments", paddock: "NoAuth",
		ask: func(p *probe) any {
			p.create(acl.Create)
			p.path += "/box"
			p.must(p.creation(proto.OpCreateContainer, proto.Container))
			return p.do(proto.Request{Op: proto.OpDeleteContainer}).Code
		},
	}, {
		name: "getAllChildrenNumber of the empty path", apache: "1", paddock: "0",
		ask: func(p *probe) any {
			p.send(proto.Request{Op: proto.OpGetAllChildrenNumber}, proto.Request{Op: proto.OpGetAllChildrenNumber, Path: "/"})
			ofEmpty, ofRoot := p.receive().Count, p.receive().Count
			return ofEmpty - ofRoot
		},
	}, {
		name: "exists in a multiRead", apache: "MarshallingError", paddock: "OK",
		ask: func(p *probe) any {
			return p.do(proto.Request{Op: proto.OpMultiRead, Parts: []proto.Request{{Op: proto.OpExists, Path: "/"}}}).Code
		},
	}, { // This stops Apache, so it comes last.
		name: "createTTL with other flags and no TTL", apache: "closed", paddock: "BadArguments",
		ask: func(p *probe) any {
			create := p.creation(proto.OpCreateTTL, proto.Persistent)
			create.TTLMs = -1
			reply, err := p.conn.Do(create)
			if client.IsHangUp(err) {
				return "closed"
			}
			return cmp.Or[any](err, reply.Code)
		},
	}})
}
