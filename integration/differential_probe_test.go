//go:build interop

package integration

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// difference is a question that a release of Apache and Paddock answer differently.
type difference struct {
	name            string
	ask             func(p *probe) any
	apache, paddock string
	apache38        string // Only where 3.8.0 differs from 3.9.4.
	isRace          bool   // Apache gives its answer only now and then.
}

// checkDifferences asks Apache too, so that no entry outlives its reason.
func checkDifferences(t *testing.T, differences []difference) {
	apache := rig.NewApache(t, differentialSettings()).Start()
	paddock := rig.NewPaddock(t, differentialSettings()).Start()
	for i, d := range differences {
		t.Run(d.name, func(t *testing.T) {
			answer := func(server *rig.Server, try int) string {
				p := &probe{t: t, server: server, conn: server.Dial(), path: fmt.Sprint("/probe", i, "-", try)}
				defer p.conn.Close()
				return strings.Trim(fmt.Sprint(d.ask(p)), "[]")
			}
			if got := answer(paddock, 0); got != d.paddock {
				t.Errorf("Paddock: got %q, want %q", got, d.paddock)
			}
			got, want := answer(apache, 0), d.apache
			if apache.ApacheRelease == rig.Apache38 {
				want = cmp.Or(d.apache38, want)
			}
			for try := 1; d.isRace && got != want && try < 1000; try++ {
				got = answer(apache, try)
			}
			if got != want {
				t.Errorf("Apache: got %q, want %q", got, want)
			}
		})
	}
}

// probe is a session and a path that is not yet in use.
type probe struct {
	t      *testing.T
	server *rig.Server
	conn   *client.Conn
	path   string
}

// do sends req about p's path, unless it has its own.
func (p *probe) do(req proto.Request) client.Reply {
	p.t.Helper()
	if req.Path == "" {
		req.Path = p.path
	}
	p.send(req)
	return p.receive()
}

func (p *probe) send(reqs ...proto.Request) {
	p.t.Helper()
	if err := p.conn.Send(reqs...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *probe) sendMalformedWrite() {
	p.t.Helper()
	if err := p.conn.SendRaw(fuzzedRequest{Request: proto.Request{Op: proto.OpDelete}, cut: 1}.encode(p.conn)); err != nil {
		p.t.Fatal(err)
	}
}

func (p *probe) receive() client.Reply {
	p.t.Helper()
	reply, err := p.conn.Receive()
	if err != nil {
		p.t.Fatal(err)
	}
	return reply
}

func (p *probe) must(req proto.Request) client.Reply {
	p.t.Helper()
	reply := p.do(req)
	if reply.Code != proto.OK {
		p.t.Fatalf("%+v: %v", req, reply.Code)
	}
	return reply
}

// creation returns a create of p's path that anyone may use.
func (p *probe) creation(op proto.Op, mode proto.CreateMode) proto.Request {
	return proto.Request{Op: op, Path: p.path, Mode: mode, ACL: acl.Open.Entries()}
}

// create makes p's path, and grants everyone perms on it.
func (p *probe) create(perms int32) {
	p.t.Helper()
	p.must(proto.Request{Op: proto.OpCreate, ACL: []acl.Entry{acl.Anyone(perms)}})
}

func (p *probe) multi(parts ...proto.Request) client.Reply {
	p.t.Helper()
	return p.do(proto.Request{Op: proto.OpMulti, Parts: parts})
}

// change sets the data of p's path, and returns the reply and the events that it fired.
func (p *probe) change() (client.Reply, []client.Event) {
	p.t.Helper()
	return p.must(proto.Request{Op: proto.OpSetData, Version: proto.AnyVersion}), p.conn.Events()
}

func (p *probe) eventsOfAChange() int {
	p.t.Helper()
	_, events := p.change()
	return len(events)
}

func (p *probe) watches(op proto.Op, kind int32) proto.Code {
	p.t.Helper()
	return p.do(proto.Request{Op: op, WatchKind: kind}).Code
}

// state says whether the connection still answers.
func (p *probe) state() string {
	p.t.Helper()
	_, err := p.conn.Do(proto.Request{Op: proto.OpPing})
	if client.IsHangUp(err) {
		return "closed"
	}
	if err != nil {
		p.t.Fatal(err)
	}
	return "open"
}
