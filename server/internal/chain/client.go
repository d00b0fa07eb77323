package chain

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/security/sasl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/fair"
	"github.com/paddock-zk/paddock/server/internal/session"
)

// Client is a connection that holds a session.
type Client struct {
	Session  int64
	Password session.Password
	Timeout  time.Duration

	chain       *Chain
	who         *auth.Principal
	out         *Outbox
	answered    base.Signal  // Signalled when a commit answers something here.
	queued      atomic.Int32 // The length of waiting, for those without the lock.
	windowUnits atomic.Int32 // What those hold of the window.

	// Only the connection's own goroutine, in Submit, uses these.
	burst        []request
	survey       *survey // Of the request that is to run next, if that is a large multiRead.
	login        sasl.Challenge
	loginOver    bool
	isLeaving    bool
	mayLackLogin bool // It may lack an identity that is required.

	turnsAccount, windowAccount   fair.Account
	requestsTenant, repliesTenant tenant

	local            atomic.Bool // Only this chain knows the session.
	isBusy, hasTurn  atomic.Bool
	renewal, turnEnd *lazyTimer

	// Submit uses these under the state's read lock, and all others under its write lock.
	waiting       fifo[request] // Its front is always a write or a sync.
	syncs         int
	deferredReads int
	deferredUnits int
	largestWrite  int // Of those since waiting was last empty, in bytes.
	found         []finding
	body          []byte
	activity      Activity
	ending        bool // Nothing after the last request will be answered.
	detached      bool
	touched       bool // The current commit has queued a reply or an event here.
	freed         int  // Units of the window, in the current step of a commit.
	mayBeHeld     bool // No later connection has its session, or else the history will say so.
	moves         int  // Of its session, while it was being resumed.
	dialect
	metering
}

// request is a request on its way through the chain.
type request struct {
	proto.Request
	size     int
	received time.Time
	held     time.Duration // From received until it ran.
	// While it waits, it holds these units: of the window, or if it is a read, of its connection's slice.
	heldUnits int
	promised  int // Bytes for the reply to a read that waits.
	// removals is about how many znodes its recursive removes will delete, unless they are still to be weighed.
	removals    int
	isUnweighed bool
	aclUnits    int // It is 0 until the request is about to run.

	code       proto.Code // A refusal that has been decided already, or OK.
	isExtended bool       // Apache would not take it.
	proposes   bool
	syncs      bool
	last       bool // The connection ends after this reply.
	admitted   bool // It holds a place in the throttle.
	paid       bool // The rate quotas have let it pass.
}

// waits reports whether the request's answer depends on what is in flight.
func (next *request) waits() bool { return next.proposes || next.syncs }

// Queued returns how many of the client's requests wait for an answer.
func (c *Client) Queued() int { return int(c.queued.Load()) }

// Detach drops the client's watches. Its session lives on until it times out.
func (c *Client) Detach() {
	c.releaseRequests()
	c.chain.state.Lock()
	defer c.chain.state.Unlock()
	c.chain.detach(c)
}

// MaxReusedFrame is the largest frame whose memory may be used again after [Client.Submit]. The tree may keep a larger one.
const MaxReusedFrame = 64 << 10

// Submit runs a burst of requests, each at least a header long. It waits only
// to hold the client back. peerGone reports whether the client has hung up.
//
// Once it returns false, the connection will close after its last reply.
func (c *Client) Submit(frames [][]byte, peerGone func() bool) bool {
	// An answer would tell the client that its session lives. The end of that closes the connection.
	if !c.renewOrEnd() {
		c.chain.metrics.StaleRequests.Add(len(frames))
		return false
	}
	c.renewMeanwhile()
	defer c.isBusy.Store(false)
	defer c.releaseRequests()
	if !c.reserveBurst(frames) {
		return false
	}
	burst := c.decode(frames)
	defer clear(burst)
	if c.isLeaving {
		burst[len(burst)-1].last = true
	}
	if c.chain.state.Audit != nil && !c.awaitAuditRoom(burst) {
		return false
	}
	if !c.chain.throttle.Gated() {
		return c.runAll(burst)
	}
	for i := range burst {
		if !c.admit(&burst[i], peerGone) || !c.runAll(burst[i:i+1]) {
			return false
		}
	}
	return true
}

// touch renews the session, and reports whether it is live.
func (c *Client) touch() bool {
	if c.local.Load() {
		return c.chain.locals.Touch(c.Session, c.Timeout)
	}
	return c.chain.term().route.touch(c)
}

// renewOrEnd is touch for a connection that reads no more if that fails. It is not held then, as its session's end may be lost with the term.
func (c *Client) renewOrEnd() (isLive bool) {
	t := c.chain.term()
	if c.touch() {
		return true
	}
	t.state.Lock()
	defer t.state.Unlock()
	if c.mayBeHeld = false; !c.detached && !t.answers() {
		t.letGo(c)
	}
	return false
}

func (c *Client) decode(frames [][]byte) []request {
	c.burst = slices.Grow(c.burst[:0], len(frames))[:len(frames)]
	now := time.Now()
	for i, frame := range frames {
		next := &c.burst[i]
		next.size, next.received = len(frame), now
		decode := next.Decode
		if len(frame) > MaxReusedFrame {
			decode = next.Adopt
		}
		switch err := decode(frame); {
		case errors.Is(err, proto.ErrUnknownOp):
			next.code, next.last = proto.Unimplemented, true
		case err != nil:
			next.code, next.last = proto.MarshallingError, next.Op == proto.OpAuth
		case next.Op == proto.OpSASL:
			c.stepLogin(next)
		case next.Op == proto.OpCloseSession:
			next.last = true
		case next.asksForFeatures():
			c.chain.Features()
		default:
			next.isExtended = next.IsExtended()
			next.isUnweighed = next.isExtended && next.removesRecursively()
		}
		next.syncs = next.Op == proto.OpSync && next.code == proto.OK
		next.proposes = next.Op.IsWrite() && next.code != proto.Unimplemented
	}
	return c.burst
}

func (c *Client) admit(next *request, peerGone func() bool) bool {
	switch c.chain.throttle.Admit(throttleRequest{
		Received: next.received,
		Vital:    next.last || next.Op == proto.OpPing || next.logsIn(),
		Stale:    peerGone,
		Halted:   c.chain.halted,
	}) {
	case dropped:
		c.chain.metrics.StaleRequestsDropped.Add(1)
		c.out.Close()
		return false
	case throttled:
		c.chain.metrics.ThrottledOps.Add(1)
		next.code, next.proposes, next.syncs = proto.Throttled, false, false
	case admitted:
		next.admitted = true
	}
	return true
}
