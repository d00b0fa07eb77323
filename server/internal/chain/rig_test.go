package chain

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// rig joins a leader's chain to a follower's, and commits only when a test says so. It runs under synctest.
type rig struct {
	t       *testing.T
	leader  *Leader
	learner *Learner
	budget  *Budget
	epoch   int64

	proposed []ensemble.Entry
	// answers are the leader's to syncs and revalidations, which follow the next commit.
	answers   []func()
	answersMu sync.Mutex // Both chains may ask at once.
	// alter may change what the follower forwards.
	alter func(*ensemble.Request)

	relinks     int64
	isLinkStuck bool
	stuck       []func()
}

type term struct {
	ensemble.Term
	*rig
	role ensemble.Role
}

const followerID = 2

func newRig(t *testing.T) *rig {
	r, log := &rig{t: t, epoch: 1, budget: newTestBudget(1 << 30), alter: func(*ensemble.Request) {}}, slog.New(slog.DiscardHandler)
	member := func(id int64) (*config.Config, *State) {
		cfg, _, err := config.Parse(config.FromMap("a test", map[string]string{"dataDir": "/data", "clientPort": "2181"}))
		if err != nil {
			t.Fatal(err)
		}
		cfg.Ensemble = &ensemble.Config{ID: id, LeaderServes: true}
		return &cfg, NewState(tree.New(), new(metrics.Chain))
	}
	cfg, state := member(1)
	leading := term{rig: r, role: ensemble.Leading}
	r.leader = NewLeader(New(cfg, state, log), leading, leading)
	cfg, state = member(followerID)
	r.learner = NewLearner(New(cfg, state, log), term{rig: r, role: ensemble.Following})
	return r
}

func (t term) Role() ensemble.Role        { return t.role }
func (t term) Epoch() int64               { return t.epoch }
func (t term) LeaderHandsOver() bool      { return true }
func (t term) LeaderRunsExtensions() bool { return true }
func (t term) Flush()                     {}

func (t term) Append(entries ...ensemble.Entry) {
	for _, e := range entries {
		t.proposed = append(t.proposed, ensemble.Entry{Zxid: e.Zxid, Data: bytes.Clone(e.Data)})
	}
}

func (t term) Forward(requests ...ensemble.Request) {
	for _, req := range requests {
		req.Body = bytes.Clone(req.Body)
		t.alter(&req)
		t.sendUp(func(from ensemble.Origin) { t.leader.Forwarded(from, []ensemble.Request{req}) })
	}
}

// sendUp has something of the follower's arrive at the leader, unless the link is stuck.
func (r *rig) sendUp(arrive func(from ensemble.Origin)) {
	if from := r.origin(); r.isLinkStuck {
		r.stuck = append(r.stuck, func() { from.Newest = r.origin().Newest; arrive(from) })
	} else {
		arrive(from)
	}
}

func (r *rig) origin() ensemble.Origin {
	return ensemble.Origin{Server: r.learner.serverID, Link: 1 + r.relinks, Newest: 1 + r.relinks}
}

func (t term) Sync(int64, bool) {
	if t.role == ensemble.Leading {
		t.answerLater(t.leader.Synced)
	} else {
		t.sendUp(func(ensemble.Origin) { t.answerLater(t.learner.Synced) })
	}
}

func (r *rig) answerLater(answer func()) {
	r.answersMu.Lock()
	defer r.answersMu.Unlock()
	r.answers = append(r.answers, answer)
}

func (t term) Revalidate(s ensemble.Session) {
	t.sendUp(func(from ensemble.Origin) {
		open, _ := t.leader.Revalidate(from, s)
		t.answerLater(func() { t.learner.Revalidated(s.ID, open) })
	})
}

// commit applies all that has been proposed on both servers.
func (r *rig) commit() {
	synctest.Wait()
	if entries := r.proposed; len(entries) > 0 {
		r.proposed = nil
		if r.leader.Apply(entries) != nil || r.learner.Apply(entries) != nil {
			r.t.Fatal("a commit failed")
		}
	}
	synctest.Wait()
}

// settle commits and answers until nothing is in flight.
func (r *rig) settle() {
	for r.commit(); len(r.answers)+len(r.proposed) > 0; r.commit() {
		answers := r.answers
		r.answers = nil
		for _, answer := range answers {
			answer()
		}
	}
}

// conn is a client's connection, and keeps what the server has written to it.
type conn struct {
	net.Conn
	*Client
	t        *testing.T
	mu       sync.Mutex // For received, as a timer can set a write going.
	received []byte
	lastXid  int32
	refusal  error

	reading, closed chan struct{} // Writes wait for one of them to be closed.
}

func (c *conn) Write(b []byte) (int, error) {
	select {
	case <-c.reading:
	case <-c.closed:
		return 0, net.ErrClosed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = append(c.received, b...)
	return len(b), nil
}
func (c *conn) Close() error                     { close(c.closed); return nil }
func (c *conn) RemoteAddr() net.Addr             { return nil }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }

func (c *conn) stopReading() (resume func()) {
	c.reading = make(chan struct{})
	return func() {
		close(c.reading)
		synctest.Wait()
	}
}

// pass moves the fake clock on.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// dial returns a connection that gets its client once the handshake has been committed.
func (r *rig) dial(to *Chain, hello proto.ConnectRequest) *conn {
	c := &conn{t: r.t, closed: make(chan struct{})}
	c.stopReading()()
	go func() {
		c.Client, c.refusal = to.Connect(hello, auth.NewPrincipal(&to.cfg.Auth, netip.IPv6Loopback()), NewOutbox(c, r.budget))
	}()
	synctest.Wait()
	return c
}

func (r *rig) connect(to *Chain, hello proto.ConnectRequest) (*conn, error) {
	c := r.dial(to, hello)
	r.settle()
	return c, c.refusal
}

func (r *rig) open(on *Chain) *conn {
	c, err := r.connect(on, proto.ConnectRequest{})
	if err != nil || c.Client == nil {
		r.t.Fatalf("no session: %v", err)
	}
	return c
}

// frames encodes requests. Their xids go on from the last.
func (c *conn) frames(requests ...proto.Request) (frames [][]byte) {
	for _, req := range requests {
		c.lastXid++
		req.Xid = c.lastXid
		frames = append(frames, req.AppendFrame(nil)[4:])
	}
	return frames
}

// send submits a burst.
func (c *conn) send(requests ...proto.Request) {
	go c.Submit(c.frames(requests...), func() bool { return false })
	synctest.Wait()
}

// do sends a burst, and returns what has come once nothing is in flight.
func (r *rig) do(c *conn, requests ...proto.Request) []reply {
	c.send(requests...)
	r.settle()
	return c.replies()
}

type reply struct {
	proto.ReplyHeader
	body []byte
}

// replies returns the frames since its last call.
func (c *conn) replies() (all []reply) {
	c.out.Flush()
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := jute.NewReader(c.received); len(r.Rest()) > 0; {
		frame := jute.NewReader(r.Buffer())
		all = append(all, reply{proto.ReadReplyHeader(frame), frame.Rest()})
	}
	c.received = nil
	return all
}

// want checks the replies: "event" for a watch event, and otherwise the xid and the code.
func (c *conn) want(frames ...any) {
	c.t.Helper()
	var got []string
	for _, r := range c.replies() {
		if r.Xid == proto.XidEvent {
			got = append(got, "event")
		} else {
			got = append(got, fmt.Sprint(r.Xid, " ", r.Code))
		}
	}
	if want := strings.TrimSpace(fmt.Sprintln(frames...)); strings.Join(got, " ") != want {
		c.t.Fatalf("got %q, want %q", got, want)
	}
}
