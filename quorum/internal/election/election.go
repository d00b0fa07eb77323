// Package election is Fast Leader Election, as a state machine without I/O, and the
// rules of the connections that carry its messages.
//
// The election only makes it likely that the peers pick one leader, and the right one.
// Safety is Zab's, which checks the choice. So the election can afford to decide
// early, and to give up on a choice at the first sign that it will not hold.
package election

import (
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

const (
	// betterVoteWait is how long a quorum waits for reachable voters that differ.
	betterVoteWait = 200 * time.Millisecond
	// Apache decides only after 200 ms without a message, so resends must slow down.
	firstResend, slowestResend = 200 * time.Millisecond, time.Second
	// replayAge is how old a vote may be, and still count in a search that begins after it.
	replayAge = time.Second

	never = time.Duration(math.MaxInt64)
)

// Election is one peer's part in elections. It rests, then looks for a leader,
// then is settled until its owner makes it rest again.
type Election struct {
	cfg     ensemble.Config
	members string // The text of cfg's membership, which every notification carries.
	send    func(to int64, msg []byte)
	logger  *slog.Logger
	now     time.Duration

	contacts []*contact
	resting  bool
	own      wire.Vote         // Its vote for itself.
	state    wire.Notification // What it sends to the others.

	heard          ensemble.Membership // The latest that another peer has sent.
	appointedUntil time.Duration       // Until then, a leader that the last one named is not given up.

	began         time.Duration // When it first looked.
	isHeld        bool          // It joins no leader as a non-voter before Release.
	isForking     bool          // It confirms no claim before EndFork.
	mayBegin      bool          // It is fresh, and has seen that every voter is empty.
	minVote       *wire.Vote    // The lowest history that a recovering peer may vote for, once it may vote.
	claims        int32         // The number of its latest claim.
	searchAtClaim int32         // Its own search, when it last made a claim.

	decideAt, resendAt, aliveAt time.Duration
	resendEvery                 time.Duration
}

// contact is another peer, in the membership or not.
type contact struct {
	id            int64
	isVoter       bool
	reachable     bool
	hasSpoken     bool              // It has sent a notification on this connection.
	latest        wire.Notification // Its latest notification.
	hadBucket     bool              // As of its latest notification, on any connection.
	heardAt       time.Duration
	current       bool  // Its notification belongs to this search, or to its outcome.
	searchAtClaim int32 // Its search, when this peer last made a claim.
}

// New returns a resting election. Send must not wait or call back, and may keep msg.
func New(cfg ensemble.Config, hasBucket bool, send func(to int64, msg []byte), logger *slog.Logger) *Election {
	e := &Election{cfg: cfg, send: send, logger: logger}
	e.state.Trailer = wire.Trailer{
		Paddock: true, HasBucket: hasBucket, VerifiesPasswords: true, ChecksHistory: true, ReadsClaims: true, RunsExtensions: true, HandsOver: true,
	}
	e.state.Priority = cfg.Priority
	e.SetMembers(cfg.Membership())
	e.Rest()
	return e
}

// Advance sets the clock.
func (e *Election) Advance(now time.Duration) { e.now = now }

// Deadline returns when [Election.Poll] is next due.
func (e *Election) Deadline() time.Duration { return min(e.decideAt, e.resendAt, e.aliveAt) }

// Rest withdraws the peer: it listens, but sends no vote until the next [Election.Look].
func (e *Election) Rest() {
	e.resting, e.state.Role, e.state.Serving = true, ensemble.Looking, false
	e.decideAt, e.resendAt, e.aliveAt = never, never, never
}

// Look begins a search.
func (e *Election) Look(at ensemble.Position) {
	e.state.Search++
	if e.state.Search == 1 {
		e.began = e.now
	}
	e.resting, e.state.Position, e.aliveAt = false, at, e.now+e.cfg.Tick
	e.own, e.state.Abstains = e.ownVote()
	e.isHeld = e.isHeld && at.Last == 0 // A founder may have filled the disk.
	e.nextRound()
}

func (e *Election) nextRound() {
	e.state.Round++
	e.state.Vote, e.decideAt = e.own, never
	for _, c := range e.contacts {
		// Those who noticed a leader's death first have voted already.
		c.current = c.current && c.latest.Role == ensemble.Looking && e.now-c.heardAt < replayAge
		if e.isCounted(c) && e.votes() {
			e.consider(c.latest)
		}
	}
	e.resendEvery, e.resendAt = firstResend, e.now+firstResend
	e.broadcast()
}

// Receive takes another peer's notification.
func (e *Election) Receive(from int64, msg []byte) {
	n, err := wire.ParseNotification(msg)
	if err != nil {
		e.logger.Warn("ignoring a malformed election message", "from", from, "bytes", len(msg))
		return
	}
	c := e.contact(from)
	if !e.excludes(n) {
		e.hearMembers(wire.MembersOf(msg))
	}
	isNewClaim := n.Claim != 0 && n.Claim != c.latest.Claim
	c.latest, c.heardAt, c.current, c.hasSpoken, c.hadBucket = n, e.now, true, true, n.HasBucket
	if isNewClaim {
		e.notify(c)
	}
	// Apache answers whatever a non-voter says, and whatever LOOKING peer it
	// hears once settled. To answer more than we do here would never end.
	switch {
	case e.resting || n.Role != ensemble.Looking || !e.votes():
	case e.state.Role != ensemble.Looking:
		e.notify(c)
	case !e.isCounted(c) || e.state.Trust.IsBlank() && c.hasHistory():
	case e.consider(n):
		e.broadcast()
	case n.Round < e.state.Round || n.Vote != e.state.Vote:
		e.notify(c)
	}
}

// Reachable records that the election connection to a peer came or went.
func (e *Election) Reachable(id int64, up bool) {
	c := e.contact(id)
	c.reachable = up
	if up {
		e.notify(c)
		return
	}
	*c = contact{id: id, isVoter: c.isVoter, hadBucket: c.hadBucket}
	if _, isMember := e.cfg.Members.Find(id); !isMember {
		e.contacts = slices.DeleteFunc(e.contacts, func(other *contact) bool { return other == c })
	}
	if e.isLooking() && e.state.Leader == id {
		e.nextRound() // Nothing else could displace the vote for it.
	}
}

// Poll does what is due, and reports the leader at the moment of deciding.
func (e *Election) Poll() (leader int64, decided bool) {
	if e.now >= e.aliveAt {
		e.announceAlive()
	}
	if !e.isLooking() {
		return 0, false
	}
	e.regainVote()
	if c := e.currentLeader(); c != nil {
		e.state.Vote, e.state.Round = c.latest.Vote, c.latest.Round
	} else if !e.hasWon() {
		if e.now >= e.resendAt {
			// An observer's asking delays no voter, and Apache tells it nothing unasked.
			if !e.cfg.Self().Observer {
				e.resendEvery = min(2*e.resendEvery, slowestResend)
			}
			e.resendAt = e.now + e.resendEvery
			e.broadcast()
		}
		return 0, false
	}
	e.decideAt, e.resendAt = never, never
	e.announce()
	return e.state.Leader, true
}

// Serve records that the peer has begun to serve in an epoch. Apache matches
// settled votes by their epoch, so the vote takes the new one.
func (e *Election) Serve(epoch int64) {
	e.state.Epoch, e.state.Serving, e.state.Abstains, e.state.Trust = epoch, true, false, ensemble.Intact
	e.announce()
}

func (e *Election) announce() {
	switch {
	case !e.votes():
		e.state.Role = ensemble.Observing // Which no peer counts.
	case e.state.Leader == e.cfg.ID:
		e.state.Role = ensemble.Leading
	default:
		e.state.Role = ensemble.Following
	}
	e.broadcast()
}

func (e *Election) isLooking() bool { return !e.resting && e.state.Role == ensemble.Looking }

func (e *Election) votes() bool { return !e.state.Abstains && e.cfg.Members.IsVoter(e.cfg.ID) }

func (e *Election) find(id int64) *contact {
	for _, c := range e.contacts {
		if c.id == id {
			return c
		}
	}
	return nil
}

// contact is like find, but adds a peer that is not known yet, such as an unlisted observer.
func (e *Election) contact(id int64) *contact {
	c := e.find(id)
	if c == nil {
		c = &contact{id: id}
		e.contacts = append(e.contacts, c)
	}
	return c
}

// notify sends our notification, unless the election is resting.
func (e *Election) notify(c *contact) {
	if e.resting {
		return
	}
	const fixedSize = 128
	n := e.state
	if !e.isForking {
		n.Echo = c.latest.Claim
	}
	e.send(c.id, n.Append(make([]byte, 0, fixedSize+len(e.members)), e.members))
}

func (e *Election) broadcast() {
	for _, c := range e.contacts {
		e.notify(c)
	}
}
