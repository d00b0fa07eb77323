package sim

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vnet"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	zk "github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// client keeps a session with an ephemeral znode, reads the tree, and adds to its chain.
type client struct {
	w      *world
	random seeded.Random
	dialer zk.Dialer

	session  *session // Nil if it needs a new one.
	seen     int64
	refusals int

	// These belong to the present connection.
	conn   *zk.Conn
	server *process
	stamp  bucket.Stamp
	head   *write
}

func (w *world) newClient() *client {
	outside := &process{machine: &machine{w: w, ip: netip.AddrFrom4([4]byte{127, 0, 2, 1})}, sockets: map[*conn]bool{}}
	return &client{w: w, random: w.newStream(), dialer: zk.Dialer{Network: vnet.Network{Simulated: outside}}}
}

// run uses the server at home if it can, and else another.
func (c *client) run(home *machine) {
	for w := c.w; w.ctx.Err() == nil; {
		p := home.process
		if !p.takesClients() || c.refusals%2 == 1 {
			p = w.anyServer(c.random)
		}
		if p == nil {
			w.started.Wait()
			continue
		}
		if c.connect(p) {
			for isStaying := true; isStaying && c.act() && w.sleep(w.ctx, c.random.UpTo(w.think)); {
				isStaying = p == home.process || !home.process.takesClients() || c.random.OneIn(2)
			}
			c.hangUp()
		} else {
			w.sleep(w.ctx, c.random.UpTo(w.beat))
		}
	}
}

func (w *world) anyServer(r seeded.Random) *process {
	serving := slices.DeleteFunc(slices.Clone(w.servers()), func(m *machine) bool { return !m.process.takesClients() })
	if len(serving) == 0 {
		return nil
	}
	return seeded.Pick(r, serving...).process
}

func (c *client) act() bool {
	switch r := c.random; {
	case c.w.isIdle:
		return c.look(false)
	case c.server.readsUntil > c.w.now():
		return c.look(r.OneIn(4))
	case c.head == nil || r.OneIn(3):
		return c.look(r.OneIn(2))
	}
	return c.extend(seeded.Pick(c.random, 1, 1, 1, 3))
}

// connect opens a session or resumes one, and has a first look.
func (c *client) connect(p *process) bool {
	w, sent := c.w, c.w.now()
	hello := proto.ConnectRequest{TimeoutMs: int32(w.beats(seeded.Pick(c.random, 2, 3, 6, 12)).Milliseconds())}
	if s := c.session; s != nil {
		hello, hello.LastZxidSeen = s.resume, c.seen
	}
	var err error
	w.unlocked(func() {
		ctx, cancel := context.WithTimeout(w.ctx, w.beats(2))
		defer cancel()
		c.conn, err = c.dialer.Dial(ctx, p.address(), hello)
	})
	if isExpired := errors.Is(err, zk.ErrSessionExpired); err != nil {
		if isExpired {
			w.checkEnded(c.session, p)
		}
		// A server refuses a client that has seen another history's later zxids.
		if c.refusals++; isExpired || c.refusals > 6 {
			c.session, c.refusals = nil, 0
		}
		return false
	}
	c.server, c.refusals, c.conn.Timeout = p, 0, w.beats(2*hangBeats)
	if p.isDead || !c.greet(sent) || !c.look(false) {
		c.hangUp()
		return false
	}
	return true
}

// greet learns the server's timeline, and gives a new session its ephemeral.
func (c *client) greet(sent time.Duration) bool {
	requests, id := []proto.Request{{Op: proto.OpGetData, Path: tree.IdentityPath}}, c.conn.Handshake.Session
	name := "e" + strconv.Itoa(len(c.w.sessions))
	isNew := c.session == nil
	if isNew {
		c.w.sessions = append(c.w.sessions, &session{name: name, resume: c.conn.Resume()})
		requests = append(requests, proto.Request{Op: proto.OpCreate, Path: "/" + name, Mode: proto.Ephemeral, ACL: acl.Open.Entries()})
	}
	s := c.w.sessions[len(c.w.sessions)-1]
	replies := c.do(requests...)
	if len(replies) < len(requests) {
		return false
	}
	var err error
	if c.stamp, err = bucket.ParseStamp(replies[0].Data); err != nil {
		return false
	}
	if isNew && replies[1].Code == proto.OK {
		c.w.note("%s opens session %#x, with %s", c.server.name, id, name)
		c.session, c.seen = s, replies[1].Zxid
		c.w.noteSession(s, c.reply(sent, replies[1]))
	}
	return c.session != nil
}

func (c *client) hangUp() { c.w.unlocked(func() { c.conn.Close() }) }

// do returns the replies that came.
func (c *client) do(requests ...proto.Request) (replies []zk.Reply) {
	c.w.unlocked(func() {
		for err := c.conn.Send(requests...); err == nil && len(replies) < len(requests); {
			var reply zk.Reply
			if reply, err = c.conn.Receive(); err == nil {
				replies, c.seen = append(replies, reply), max(c.seen, reply.Zxid)
			}
		}
	})
	return replies
}

func (c *client) reply(sent time.Duration, r zk.Reply) reply {
	return reply{server: c.server, stamp: c.stamp, session: c.session, sent: sent, zxid: r.Zxid}
}

// look reads the tree, after a sync if that is asked for.
func (c *client) look(syncs bool) bool {
	requests, sent := []proto.Request{{Op: proto.OpGetChildren, Path: "/"}}, c.w.now()
	var mustShow *write
	if syncs {
		requests, mustShow = slices.Insert(requests, 0, proto.Request{Op: proto.OpSync, Path: "/"}), c.w.waited
	}
	replies := c.do(requests...)
	if len(replies) < len(requests) || slices.ContainsFunc(replies, func(r zk.Reply) bool { return r.Code != proto.OK }) {
		return false
	}
	last := replies[len(replies)-1]
	c.head = c.w.checkRead(c.reply(sent, last), last.Children, mustShow)
	return c.head != nil
}

// extend sends n writes at once. Each succeeds only if the one before it is still the end of the chain.
func (c *client) extend(n int) bool {
	var requests []proto.Request
	var chain []*write
	for at := c.head; len(chain) < n; {
		next := c.w.newWrite(at)
		mark := proto.Request{Op: proto.OpSetData, Path: "/" + at.String()}
		if at.parent == nil {
			mark = proto.Request{Op: proto.OpCreate, Path: "/first", ACL: acl.Open.Entries()}
		}
		create := proto.Request{Op: proto.OpCreate, Path: "/" + next.String(), ACL: acl.Open.Entries()}
		requests, chain, at = append(requests, proto.Request{Op: proto.OpMulti, Parts: []proto.Request{mark, create}}), append(chain, next), next
	}
	sent := c.w.now()
	replies := c.do(requests...)
	for i, r := range replies {
		if _, code := r.Refusal(requests[i]); code != proto.OK {
			c.head = nil
			break
		}
		c.head = chain[i]
		c.w.checkAck(c.reply(sent, r), chain[i])
	}
	return len(replies) == n
}

func (c *client) ask(p *process, word string) (answer string) {
	c.w.unlocked(func() {
		ctx, cancel := context.WithTimeout(c.w.ctx, c.w.beat)
		defer cancel()
		answer, _ = c.dialer.Ask(ctx, p.address(), word) // Without an answer, it has said nothing.
	})
	return answer
}

// metricOf returns 0 for a key that is missing.
func metricOf(mntr, key string) int64 {
	_, rest, _ := strings.Cut(mntr, key+"\t")
	text, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

// askShipped returns how far a server says that it has shipped, or 0.
func (c *client) askShipped(p *process) int64 {
	if answer := c.ask(p, "mntr"); !p.isDead && strings.Contains(answer, "zk_bucket_state\tshipping") {
		return metricOf(answer, "zk_bucket_zxid")
	}
	return 0
}
