// Package protocol joins the election and Zab into the state machine of a whole peer.
// It does no I/O: package quorum gives it sockets and a clock, and the simulator fake ones.
package protocol

import (
	"errors"
	"log/slog"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/election"
	"github.com/paddock-zk/paddock/quorum/internal/zab"
	"github.com/paddock-zk/paddock/quorum/recovery"
)

// The pause before an election grows while terms keep failing to begin.
const shortestPause, longestPause = 10 * time.Millisecond, time.Second

type state int

const (
	resting state = iota // Until Zab is idle, and the pause is over.
	looking
	joining // A term has begun, but does not serve yet.
	serving
	closed
)

// Peer is one peer. For each event its owner calls [Peer.Advance], gives the
// event to Election or to Zab, and calls [Peer.Settle].
type Peer struct {
	Election *election.Election
	Zab      *zab.Peer

	id           int64
	logger       *slog.Logger
	newHistoryID func() ensemble.HistoryID
	state        state
	now          time.Duration
	entered      time.Duration // When the state began.
	servedAt     time.Duration // When it last served, or else the start of its clock.
	pause        time.Duration
	lookAt       time.Duration
	tick         time.Duration
	shipped      int64
	version      int64                                     // The version of the election's membership.
	rebase       func(last int64) (ensemble.Stored, error) // A change of the disk that waits for Zab to be idle.
}

// New returns a peer that looks for a leader when it is first settled.
// Notify sends an election message, and must not wait or call back.
func New(cfg zab.Config, hasBucket bool, notify func(to int64, msg []byte)) *Peer {
	e := election.New(cfg.Config, hasBucket, notify, cfg.Logger)
	cfg.Election = e
	p := &Peer{
		Election:     e,
		Zab:          zab.New(cfg),
		id:           cfg.ID,
		logger:       cfg.Logger,
		newHistoryID: cfg.NewHistoryID,
		version:      cfg.Version,
		tick:         cfg.Tick,
	}
	p.Election.Reset(cfg.Stored)
	p.NoteShipped(cfg.Stored.Shipped)
	return p
}

// NoteShipped raises [ensemble.Stored.Shipped].
func (p *Peer) NoteShipped(z int64) {
	if uint32(z) != 0 { // The start of an epoch is no transaction, so no disk need have it.
		p.shipped = max(p.shipped, z)
	}
}

// Rebase ends the term or the search, and makes change the replica's task once
// Zab is idle. The peer continues from what that returns. There may be one at a time.
func (p *Peer) Rebase(change func(last int64) (ensemble.Stored, error)) {
	if p.state != closed {
		p.Zab.End(errors.New("this server's data is being replaced"))
		p.Election.Rest()
		p.enter(resting)
		p.rebase = change
	}
}

// Perform carries out a recovery action that concerns only the election.
func (p *Peer) Perform(action recovery.Action) {
	switch action.Kind {
	case recovery.Release:
		p.Election.Release()
	case recovery.AdoptMembers:
		p.Election.Hear(*action.Members)
	case recovery.Claim:
		p.Election.Claim()
	case recovery.Unclaim:
		p.Election.Unclaim()
	case recovery.EndFork:
		p.Election.EndFork()
	}
}

// Advance sets the clock, which may count from any moment.
func (p *Peer) Advance(now time.Duration) {
	p.now = now
	p.Election.Advance(now)
	p.Zab.Advance(now)
}

// Settle acts on the last event, and on the timers that are due. It returns when it
// is next due, if no event comes first.
func (p *Peer) Settle() (deadline time.Duration) {
	for {
		p.Zab.Poll()
		next := p.step()
		if next == p.state {
			break
		}
		p.enter(next)
	}
	deadline = min(p.Election.Deadline(), p.Zab.Deadline())
	if p.state == resting && p.lookAt > p.now {
		deadline = min(deadline, p.lookAt)
	}
	return deadline
}

// enter changes the state, and times the one that ends.
func (p *Peer) enter(next state) {
	m, took := p.Zab.Metrics(), p.now-p.entered
	switch {
	case next == looking:
		m.Elections.Add(1)
	case next == joining && p.state == looking:
		m.ElectionTime.Observe(took)
	case next == serving:
		m.UnavailableTime.Observe(p.now - p.servedAt)
		switch p.Zab.Status().Role {
		case ensemble.Leading:
			m.LeaderUnavailableTime.Observe(p.now - p.servedAt)
		case ensemble.Observing:
			m.ObserverSyncTime.Observe(took)
		default:
			m.FollowerSyncTime.Observe(took)
		}
	case p.state == serving:
		p.servedAt = p.now
	}
	p.state, p.entered = next, p.now
}

// alignMembers reports whether the election's membership has changed.
func (p *Peer) alignMembers() bool {
	// A learner with a leader is told of a change in its place in the history.
	later := p.Election.LatestMembers()
	if later.Version > p.Zab.Membership().Version && p.state <= joining && !p.Zab.IsLinkedToLeader() {
		p.Zab.Adopt(later)
	}
	active := p.Zab.Membership()
	if active.Version == p.version {
		return false
	}
	p.version = active.Version
	p.Election.SetMembers(active)
	return true
}

func (p *Peer) step() state {
	if p.alignMembers() && p.state == looking {
		p.Election.Rest()
		return resting
	}
	if p.state >= joining && p.state != closed && !p.Zab.InTerm() {
		p.Election.Rest()
		if p.lookAt = p.now + p.pause; p.Zab.TakeResigned() {
			p.lookAt += p.tick
		}
		p.pause = min(max(2*p.pause, shortestPause), longestPause)
		return resting
	}
	if p.state <= looking && p.Zab.IsIdle() && p.changesDisk() {
		p.Election.Rest()
		return resting
	}
	leader, decided := p.Election.Poll()
	switch p.state {
	case resting:
		if p.now >= p.lookAt && p.Zab.IsIdle() {
			at := p.Zab.Position()
			p.logger.Info("looking for a leader", "epoch", at.CurrentEpoch, "zxid", zxid.Hex(at.Last), "disk", at.Trust.String())
			p.Election.Look(at)
			if successor, ok := p.Zab.TakeSuccessor(); ok && p.Election.Appoint(successor) {
				p.logger.Info("the last leader has named the next", "leader", successor)
				p.Zab.Begin(successor, false)
				return joining
			}
			return looking
		}
	case looking:
		if last := p.Zab.Position().Last; decided && leader == p.id && last < p.shipped {
			p.logger.Warn("this server was elected, but the bucket is ahead of its disk, so the disks are old copies; "+
				"it will not vote until it has synced", "zxid", zxid.Hex(last), "bucket_zxid", zxid.Hex(p.shipped))
			p.Zab.MarkRecovering()
			p.Election.Rest()
			return resting
		} else if decided {
			p.logger.Info("found a leader", "leader", leader)
			p.Zab.Begin(leader, p.Election.Abstains())
			return joining
		}
	case joining:
		if epoch, ok := p.Zab.Serving(); ok {
			p.Election.Identify(p.Zab.HistoryID())
			p.Election.Serve(epoch)
			p.pause = 0
			return serving
		}
		if p.Election.HasMovedOn(p.Zab.IsLinked) {
			p.Zab.End(errors.New("the election has moved on"))
			return p.step()
		}
	case serving:
		p.Zab.Ship(p.Election.Ships())
		p.shareHistoryID()
	}
	return p.state
}

// shareHistoryID gets an id for a history that is served without one.
func (p *Peer) shareHistoryID() {
	id := p.Zab.HistoryID()
	if p.Election.Identify(id); !id.IsConfirmed() {
		p.Zab.SetHistoryID(p.Election.NextHistoryID(p.newHistoryID))
	}
}

// changesDisk reports whether it has given the replica a task that must come before any vote.
func (p *Peer) changesDisk() bool {
	switch {
	case p.rebase != nil:
		p.Zab.Rebase(p.rebase, p.Election.Reset)
		p.rebase = nil
	case p.Zab.Position().Trust.IsBlank() && p.Election.HearsOfHistory():
		p.logger.Info("this server is empty and the ensemble has a history, so it will not vote until it has synced")
		p.Zab.MarkRecovering()
	default:
		return false
	}
	return true
}

// Close ends the peer's part for good. Zab's remaining tasks must still be run.
func (p *Peer) Close() {
	p.state = closed
	p.Election.Rest()
	p.Zab.Close()
}

// Status returns the peer's state, for monitoring.
func (p *Peer) Status() ensemble.Status {
	s := p.Zab.Status()
	s.OthersAreQuorum = p.Election.OthersAreQuorum()
	return s
}
