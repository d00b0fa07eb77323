package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	zk "github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// pipelineBeats is a pipeliner's session timeout. A third of it outlasts most faults.
const pipelineBeats = 45

// pipeliner sends bursts of numbered writes on a connection that outlasts terms. Each write makes a sequential znode
// in the session's own folder, so a listing shows which have happened, how often and in what order.
type pipeliner struct {
	w      *world
	random seeded.Random
	dialer zk.Dialer
	urged  base.Signal
	leaves bool // It is to move on with its next burst in flight.

	returnsTo *process // The first that it tries when it next connects, if any.

	// These belong to the present session.
	hello  proto.ConnectRequest
	folder string
	sent   int
	firsts []int // The first write of each connection.

	// These belong to the present connection. Its xids begin again, as kazoo's do.
	conn   *zk.Conn
	server *process
	shown  []int
}

func (w *world) startPipeliner(home *machine) {
	c := w.newClient()
	p := &pipeliner{w: w, random: c.random, dialer: c.dialer, urged: base.NewSignal()}
	w.pipeliners = append(w.pipeliners, p)
	w.spawn(func() { p.run(home) })
}

func (c *pipeliner) run(home *machine) {
	for w, next := c.w, home.process; w.ctx.Err() == nil; next = w.anyServer(c.random) {
		next, c.returnsTo = cmp.Or(c.returnsTo, next), nil
		if !next.takesClients() || w.isIdle || !c.connect(next) {
			w.sleep(w.ctx, c.random.UpTo(w.beat))
			continue
		}
		for isOpen := c.greet(); isOpen && w.ctx.Err() == nil; {
			c.think()
			isOpen = !w.isIdle && c.burst()
		}
		if c.leaves = false; c.random.OneIn(2) { // Or else the server never hears that its client has gone.
			w.unlocked(func() { c.conn.Close() })
		}
	}
}

// think ends early if a fault wants writes in flight. They then come as a word that is sent at the same time does.
func (c *pipeliner) think() {
	pause := c.random.UpTo(3 * c.w.think)
	c.w.unlocked(func() {
		select {
		case <-c.urged:
			time.Sleep(dialTime)
		case <-time.After(pause):
		}
	})
}

func (c *pipeliner) connect(p *process) bool {
	w := c.w
	c.hello.TimeoutMs = int32(w.beats(pipelineBeats).Milliseconds())
	var err error
	w.unlocked(func() {
		ctx, cancel := context.WithTimeout(w.ctx, w.beat)
		defer cancel()
		c.conn, err = c.dialer.Dial(ctx, p.address(), c.hello)
	})
	if errors.Is(err, zk.ErrSessionExpired) {
		c.hello = proto.ConnectRequest{}
	}
	if err != nil {
		return false
	}
	if c.hello.Session == 0 {
		w.folders++
		c.folder, c.sent, c.firsts = fmt.Sprint("/p", w.folders), 0, nil
	}
	c.hello, c.server, c.firsts = c.conn.Resume(), p, append(c.firsts, c.sent+1)
	c.hello.LastZxidSeen, c.conn.Timeout = 0, w.beats(seeded.Pick(c.random, 2, pipelineBeats, pipelineBeats))
	w.note("%s has the session of %s, from write %d on", p.name, c.folder, c.sent+1)
	return true
}

func (c *pipeliner) list() proto.Request {
	return proto.Request{Op: proto.OpGetChildren, Path: c.folder}
}

// greet learns what became of the earlier connections' writes. Nothing more may come of them.
func (c *pipeliner) greet() bool {
	replies := c.do(
		proto.Request{Op: proto.OpCreate, Path: c.folder, ACL: acl.Open.Entries()},
		proto.Request{Op: proto.OpAddWatch, Path: c.folder, WatchKind: proto.AddRecursive}, c.list())
	if replies == nil {
		return false
	}
	c.shown = c.checkListing(replies[2].Children)
	return true
}

func (c *pipeliner) burst() bool {
	var requests []proto.Request
	for range c.random.Between(1, 4) {
		c.sent++
		name := fmt.Sprintf("%s/%d-", c.folder, c.sent)
		requests = append(requests, proto.Request{Op: proto.OpCreate, Path: name, Mode: proto.PersistentSequential, ACL: acl.Open.Entries()})
		if c.random.OneIn(6) {
			requests = append(requests, proto.Request{Op: proto.OpSync, Path: "/"})
		}
	}
	requests = append(requests, c.list())
	c.w.note("%s is sent the writes of %s up to %d", c.server.name, c.folder, c.sent)
	if c.leaves || c.random.OneIn(20) {
		c.w.counts[abandonedWrites]++
		c.w.unlocked(func() { _ = c.conn.Send(requests...) }) // It leaves either way.
		return false
	}
	replies := c.do(requests...)
	if replies != nil {
		c.checkBurst(requests, replies)
	}
	return replies != nil
}

// do returns all of the replies, or nil if the connection or the session ends first.
func (c *pipeliner) do(requests ...proto.Request) (replies []zk.Reply) {
	var err error
	c.w.unlocked(func() { replies, err = c.conn.DoAll(requests) })
	_, isNetwork := errors.AsType[net.Error](err)
	if err != nil && !isNetwork && !zk.IsHangUp(err) && !errors.Is(err, io.ErrUnexpectedEOF) {
		c.violate(InOrder, "%v", err)
	}
	if err != nil || slices.ContainsFunc(replies, func(r zk.Reply) bool { return r.Code == proto.SessionExpired || r.Code == proto.SessionMoved }) {
		return nil
	}
	return replies
}

func (c *pipeliner) checkBurst(requests []proto.Request, replies []zk.Reply) {
	var made []zk.Event
	for i, r := range replies {
		if req := requests[i]; r.Code != proto.OK || req.Op == proto.OpCreate && !strings.HasPrefix(r.Path, req.Path) {
			c.violate(ExactlyOnce, "it answers opcode %d on %s with %v and %q", req.Op, req.Path, r.Code, r.Path)
		} else if req.Op == proto.OpCreate {
			c.shown, made = append(c.shown, numberOf(path.Base(r.Path))), append(made, zk.Event{Type: proto.NodeCreated, Path: r.Path})
		}
	}
	if listed := c.checkListing(replies[len(replies)-1].Children); !slices.Equal(listed, c.shown) {
		c.violate(ExactlyOnce, "it lists %v, and the connection has been told of %v", listed, slices.Clone(c.shown))
	}
	if events := c.conn.Events(); !slices.EqualFunc(events, made, func(a, b zk.Event) bool { return a.Type == b.Type && a.Path == b.Path }) {
		c.violate(EveryEvent, "it sends %v for %v", events, made)
	}
}

// checkListing returns the writes in the order in which they happened. Only the last of a connection's may be missing.
func (c *pipeliner) checkListing(names []string) (numbers []int) {
	counter := func(name string) string { _, digits, _ := strings.Cut(name, "-"); return digits }
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(counter(a), counter(b)) })
	var last int
	for _, name := range names {
		switch n := numberOf(name); {
		case slices.Contains(numbers, n):
			c.violate(ExactlyOnce, "write %d has happened twice: %v", n, names)
		case n < last || n != last+1 && !slices.Contains(c.firsts, n):
			c.violate(InOrder, "write %d follows %d: %v", n, last, names)
		default:
			numbers, last = append(numbers, n), n
		}
	}
	return numbers
}

func numberOf(name string) int {
	digits, _, _ := strings.Cut(name, "-")
	n, _ := strconv.Atoi(digits)
	return n
}

// violate excuses a restore that has mixed two histories, as [world.headOf] does.
func (c *pipeliner) violate(rule Rule, format string, args ...any) {
	if w := c.w; !w.wasDamaged || w.counts[operatorForks] == 0 {
		w.violate(rule, "%s, for %s: %s", c.server.name, c.folder, fmt.Sprintf(format, args...))
	}
}
