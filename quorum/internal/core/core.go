// Package core joins the election and Zab into a whole peer, still without I/O.
// The driver and the simulator both run it, and add only the world around it.
package core

import (
	"errors"
	"log/slog"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/election"
	"github.com/paddock-zk/paddock/quorum/internal/zab"
)

// The pause before an election grows while terms keep failing to begin.
const shortestPause, longestPause = 10 * time.Millisecond, time.Second

// Config is what a [Core] is made from.
type Config struct {
	zab.Config
	HasBucket bool
	// Notify sends an election message. It must not wait or call back.
	Notify func(to int64, msg []byte)
}

type state int

const (
	resting state = iota // Until Zab is idle, and the pause is over.
	looking
	joining // A term has begun, but does not serve yet.
	serving
	closed
)

// Core is one peer. For each event its owner calls [Core.Advance], gives the
// event to Election or to Zab, and calls [Core.Settle].
type Core struct {
	Election *election.Election
	Zab      *zab.Peer

	logger       *slog.Logger
	newHistoryID func() ensemble.HistoryID
	state        state
	now          time.Duration
	entered      time.Duration // When the state began.
	servedAt     time.Duration // When it last served, or else the start of its clock.
	pause        time.Duration
	lookAt       time.Duration
	version      int64                                     // Of the election's membership.
	rebase       func(last int64) (ensemble.Stored, error) // It waits for Zab to be idle.
}

// New returns a peer that looks for a leader when it is first settled.
func New(cfg Config) *Core {
	e := election.New(cfg.Config.Config, cfg.HasBucket, cfg.Notify, cfg.Logger)
	cfg.Election = e
	c := &Core{
		Election:     e,
		Zab:          zab.New(cfg.Config),
		logger:       cfg.Logger,
		newHistoryID: cfg.NewHistoryID,
		version:      cfg.Version,
	}
	c.reset(cfg.Stored)
	return c
}

func (c *Core) reset(stored ensemble.Stored) { c.Election.Reset(stored.Lineage, stored.Preloads) }

// Rebase ends the term or the search, and makes change the replica's task once
// all is at rest. The peer goes on from what that returns. There may be one at a time.
func (c *Core) Rebase(change func(last int64) (ensemble.Stored, error)) {
	if c.state != closed {
		c.Zab.End(errors.New("this server's data is being replaced"))
		c.Election.Rest()
		c.enter(resting)
		c.rebase = change
	}
}

// Advance tells the time, which may count from any moment.
func (c *Core) Advance(now time.Duration) {
	c.now = now
	c.Election.Advance(now)
	c.Zab.Advance(now)
}

// Settle draws the consequences of an event and of the time. It returns when it
// is next due, if no event comes first.
func (c *Core) Settle() (deadline time.Duration) {
	for {
		c.Zab.Poll()
		next := c.step()
		if next == c.state {
			break
		}
		c.enter(next)
	}
	deadline = min(c.Election.Deadline(), c.Zab.Deadline())
	if c.state == resting && c.lookAt > c.now {
		deadline = min(deadline, c.lookAt)
	}
	return deadline
}

// enter changes the state, and times the one that ends.
func (c *Core) enter(next state) {
	m, took := c.Zab.Metrics(), c.now-c.entered
	switch {
	case next == looking:
		m.Elections.Add(1)
	case next == joining && c.state == looking:
		m.ElectionTime.Observe(took)
	case next == serving:
		m.UnavailableTime.Observe(c.now - c.servedAt)
		switch c.Zab.Status().Role {
		case ensemble.Leading:
			m.LeaderUnavailableTime.Observe(c.now - c.servedAt)
		case ensemble.Observing:
			m.ObserverSyncTime.Observe(took)
		default:
			m.FollowerSyncTime.Observe(took)
		}
	case c.state == serving:
		c.servedAt = c.now
	}
	c.state, c.entered = next, c.now
}

// alignMembers reports whether the election's membership has changed.
func (c *Core) alignMembers() bool {
	// A learner with a leader is told of a change in its place in the history.
	later := c.Election.LatestMembers()
	if later.Version > c.Zab.Membership().Version && c.state <= joining && !c.Zab.IsLinkedToLeader() {
		c.Zab.Adopt(later)
	}
	active := c.Zab.Membership()
	if active.Version == c.version {
		return false
	}
	c.version = active.Version
	c.Election.SetMembers(active)
	return true
}

func (c *Core) step() state {
	if c.alignMembers() && c.state == looking {
		c.Election.Rest()
		return resting
	}
	if c.state >= joining && c.state != closed && !c.Zab.InTerm() {
		c.Election.Rest()
		c.lookAt = c.now + c.pause
		c.pause = min(max(2*c.pause, shortestPause), longestPause)
		return resting
	}
	if c.state <= looking && c.Zab.IsIdle() && c.changesDisk() {
		c.Election.Rest()
		return resting
	}
	leader, decided := c.Election.Poll()
	switch c.state {
	case resting:
		if c.now >= c.lookAt && c.Zab.IsIdle() {
			at := c.Zab.Position()
			c.logger.Info("looking for a leader", "epoch", at.CurrentEpoch, "zxid", zxid.Hex(at.Last), "disk", at.Trust.String())
			c.Election.Look(at)
			if successor, ok := c.Zab.TakeSuccessor(); ok && c.Election.Appoint(successor) {
				c.logger.Info("a reconfig has named the leader", "leader", successor)
				c.Zab.Begin(successor, false)
				return joining
			}
			return looking
		}
	case looking:
		if decided {
			c.logger.Info("found a leader", "leader", leader)
			c.Zab.Begin(leader, c.Election.Abstains())
			return joining
		}
	case joining:
		if epoch, ok := c.Zab.Serving(); ok {
			c.Election.Identify(c.Zab.HistoryID())
			c.Election.Serve(epoch)
			c.pause = 0
			return serving
		}
		if c.Election.IsFutile(c.Zab.IsLinked) {
			c.Zab.End(errors.New("the election has moved on"))
			return c.step()
		}
	case serving:
		c.Zab.Ship(c.Election.Ships())
		c.shareHistoryID()
	}
	return c.state
}

// shareHistoryID gets an id for a history that is served without one.
func (c *Core) shareHistoryID() {
	id := c.Zab.HistoryID()
	if c.Election.Identify(id); !id.IsConfirmed() {
		c.Zab.SetHistoryID(c.Election.NextHistoryID(c.newHistoryID))
	}
}

// changesDisk reports whether it has given the replica a task that must come before any vote.
func (c *Core) changesDisk() bool {
	switch {
	case c.rebase != nil:
		c.Zab.Rebase(c.rebase, c.reset)
		c.rebase = nil
	case c.Zab.Position().Trust.IsBlank() && c.Election.HearsOfHistory():
		c.logger.Info("this server is empty and the ensemble has a history, so it will not vote until it has synced")
		c.Zab.Distrust()
	default:
		return false
	}
	return true
}

// Close ends the peer's part for good. Zab's remaining tasks must still be run.
func (c *Core) Close() {
	c.state = closed
	c.Election.Rest()
	c.Zab.Close()
}

// Status returns the peer's state, for monitoring.
func (c *Core) Status() ensemble.Status {
	s := c.Zab.Status()
	s.OthersAreQuorum = c.Election.OthersAreQuorum()
	return s
}
