// Package zab is ZooKeeper's atomic broadcast, as a state machine without I/O:
// discovery, synchronisation and broadcast, for a leader and for a learner.
//
// Its safety rests on storing things before sending them:
//
//   - A peer stores an epoch as accepted before it promises it, and promises it once.
//   - A learner stores the leader's history, then the epoch as current, and only
//     then acknowledges NEWLEADER.
//   - A proposal is acknowledged once it is logged, and committed once a quorum
//     that includes the leader has logged it.
//   - Nothing is applied as committed before a quorum has acknowledged NEWLEADER.
//   - A recovering peer is intact only once it has stored all that, and the founder
//     of a new history stores that it is intact before it syncs any learner.
//   - A proposed membership is stored before its transaction is logged. Until that
//     commits, every step needs a quorum of it too, and nothing later is proposed.
//   - A history's id is stored before any of its transactions is logged.
//   - A term begins only when the peer is idle, so its vote describes its disk.
//
// A Peer is not safe for concurrent use.
package zab

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

const never = time.Duration(math.MaxInt64)

// Linger is how long a closed [Link] may take to deliver its last packets.
const Linger = 500 * time.Millisecond

// Link is a connection between a leader and a learner. Its methods neither wait
// nor call the peer. Its owner reports its end to [Peer.Lost].
type Link interface {
	// Send queues a copy of encoded packets.
	Send([]byte)
	// Stream queues whatever write will write.
	Stream(write func(io.Writer) error)
	// Close ends the link, after trying for [Linger] to send what is queued.
	Close()
}

// LearnerLink is a [Link] that a learner has dialled.
type LearnerLink interface {
	Link
	// Start has a task run beside the link's reader. The task never fails, and the next comes no sooner than its Done.
	Start(Task)
}

// Election answers from the other peers' election messages.
type Election interface {
	// Followers returns the voters that back a leader.
	Followers(leader int64) []int64
	// MayLead reports whether an epoch can be a leader's.
	MayLead(leader, epoch int64) bool
	// Priority returns how much a peer wants to lead.
	Priority(id int64) int32
	// Abilities is as in [ensemble.Term].
	Abilities() (members []int64, said map[int64]ensemble.Abilities)
}

// Config is what a [Peer] is made from.
type Config struct {
	ensemble.Config
	Stored  ensemble.Stored
	Log     ensemble.Log
	Replica ensemble.Replica
	// Dial returns at once, with a link that queues until it is connected, and the spool
	// that takes a snapshot from it. The link's owner closes the spool after [Peer.Lost].
	Dial     func(leader ensemble.Member) (Link, ensemble.Spool)
	Election Election
	Logger   *slog.Logger
	// Metrics may be nil.
	Metrics *metrics.Quorum
	// WallClock serves only to measure the age of transactions, and may be nil.
	WallClock func() time.Time
	// NewHistoryID is the only source of randomness.
	NewHistoryID func() ensemble.HistoryID

	// WindowBytes is how much of the log's end stays in memory. It is also how much of a link's input may wait.
	WindowBytes int
	// IsLeased says that a new owner of the bucket counts on a learner to stop serving within syncLimit
	// of its leader's last packet, whatever has kept it from reading.
	IsLeased bool
	// RolloverAt is the zxid counter at which a leader ends its epoch.
	RolloverAt uint32
}

// Peer is one member's part in Zab.
type Peer struct {
	cfg     Config
	replica ensemble.Replica
	// apply is the service's Apply between Serve and EndTerm, and the replica's otherwise.
	apply  func([]ensemble.Entry) error
	logger *slog.Logger
	now    time.Duration

	acceptedEpoch, currentEpoch int64 // As stored on disk.
	trust                       ensemble.Trust
	history                     history
	storedID                    ensemble.HistoryID
	hasTimeline                 bool // It is on a bucket's timeline, which the election has compared with the leader's.

	membersChanges int   // Counts the changes of cfg's memberships.
	membersStored  int   // How many of them are durable. The log waits for the rest.
	successor      int64 // The leader that a reconfig or a hand-over has named for the next term, or wire.None.

	tasks          []queuedTask
	working        bool // A task is running.
	closed, failed bool
	hasResigned    bool
	handlers       []*learnerHandler // The links that others dialled. They can come before we lead.
	links          int64             // How many it has ever accepted.
	term           *term             // Nil between terms. Otherwise one of the next two is set.
	leader         *leader
	learner        *learner
	observerMaster *observerMaster // Set beside learner, while a follower serves observers.
	warnAt         time.Duration   // When an unlisted learner may next be logged.
	masterTurn     uint64          // Spreads observers over the followers, and moves each on from one that fails.
}

// New returns a peer between terms.
func New(cfg Config) *Peer {
	cfg.Metrics = cmp.Or(cfg.Metrics, new(metrics.Quorum))
	p := &Peer{replica: cfg.Replica, apply: cfg.Replica.Apply, logger: cfg.Logger, cfg: cfg, successor: wire.None, masterTurn: uint64(cfg.ID)}
	p.load(cfg.Stored)
	p.cfg.Stored.Recent = nil // So that what leaves the window is freed.
	return p
}

func (p *Peer) load(stored ensemble.Stored) {
	p.acceptedEpoch, p.currentEpoch, p.trust = stored.AcceptedEpoch, stored.CurrentEpoch, stored.Trust
	p.storedID, p.hasTimeline = stored.HistoryID, stored.Lineage.Cluster != 0
	p.history = newHistory(p.cfg.Log, stored, p.cfg.WindowBytes)
	// A change that was pending ended with its timeline, and its quorum may be gone.
	if p.trust == ensemble.Founding && p.cfg.Next.IsSet() {
		p.setMembers(p.cfg.Membership(), ensemble.Membership{})
	}
}

func (p *Peer) initLimit() time.Duration { return time.Duration(p.cfg.InitLimit) * p.cfg.Tick }

// Metrics returns the peer's metrics.
func (p *Peer) Metrics() *metrics.Quorum { return p.cfg.Metrics }

// Advance sets the clock.
func (p *Peer) Advance(now time.Duration) { p.now = now }

// Deadline returns when [Peer.Poll] is next due.
func (p *Peer) Deadline() time.Duration {
	switch {
	case p.leader != nil:
		return p.leader.heartbeatAt
	case p.learner != nil:
		return min(p.learner.deadline, p.learner.leaseEnd())
	case len(p.handlers) > 0:
		return p.handlers[0].acceptedAt + leaderWait
	}
	return never
}

// Poll does what is due.
func (p *Peer) Poll() {
	for p.now >= p.Deadline() {
		switch {
		case p.leader != nil:
			p.leader.heartbeat()
		case p.learner != nil:
			p.learner.expire()
		default:
			p.drop(p.handlers[0], errors.New("this peer is not the leader"))
		}
	}
}

// IsIdle reports whether the peer is between terms, with its disk and replica at rest.
func (p *Peer) IsIdle() bool {
	return p.term == nil && !p.working && len(p.tasks) == 0 && !p.HasTask() && p.history.logged == p.history.last
}

// Position returns what an idle peer's vote is made of.
func (p *Peer) Position() ensemble.Position {
	return ensemble.Position{
		Trust: p.trust, AcceptedEpoch: p.acceptedEpoch, CurrentEpoch: p.currentEpoch, Last: p.history.last, HistoryID: p.HistoryID(),
	}
}

// MarkRecovering marks an idle peer's disk as recovering.
func (p *Peer) MarkRecovering() {
	p.enqueue(anyTime, func() error { return p.replica.SetTrust(ensemble.Recovering) }, func() { p.trust = ensemble.Recovering })
}

// Rebase lets change replace an idle peer's disk and replica, and
// continues from what it returns, as after a restart.
func (p *Peer) Rebase(change func(last int64) (ensemble.Stored, error), done func(ensemble.Stored)) {
	var stored ensemble.Stored
	last := p.history.last
	p.enqueue(anyTime, func() (err error) { stored, err = change(last); return err }, func() {
		p.load(stored)
		done(stored)
	})
}

// Begin starts a term under a leader, which may be this peer. The peer must be
// idle. If it abstains, it does not help to establish the leader's epoch.
func (p *Peer) Begin(leader int64, abstains bool) {
	if !p.IsIdle() {
		panic("zab: a term began before the last was over")
	}
	p.term = &term{Peer: p, leaderID: leader}
	if leader == p.cfg.ID {
		p.lead()
	} else {
		p.learn(abstains)
	}
}

// InTerm reports whether the term that [Peer.Begin] started goes on.
func (p *Peer) InTerm() bool { return p.term != nil }

// Serving returns the term's epoch, once the replica serves in it.
func (p *Peer) Serving() (epoch int64, ok bool) {
	if p.term == nil || p.term.service == nil {
		return 0, false
	}
	return p.term.epoch, true
}

// IsLinked reports whether a link has carried its first packet, from a peer that
// can help the term to begin.
func (p *Peer) IsLinked(id int64) bool {
	if p.learner != nil {
		return id == p.learner.leaderID && p.IsLinkedToLeader()
	}
	return slices.ContainsFunc(p.handlers, func(h *learnerHandler) bool { return h.canEstablishEpoch() && h.ID == id })
}

// IsBacklogged reports whether a link should not be read until what it has brought is dealt with.
func (p *Peer) IsBacklogged(link Link) bool {
	if p.learner != nil && p.learner.link == link {
		return p.learner.isBacklogged()
	}
	h := p.handlerOf(link)
	return h != nil && p.isInboxFull(h)
}

// Logged reports that the log is durable up to z.
func (p *Peer) Logged(z int64) {
	if z <= p.history.logged || z > p.history.last {
		return
	}
	p.history.logged = z
	if p.term != nil {
		p.term.timeLog()
	}
	if l := p.leader; l != nil {
		l.commit() // A reconfig may end the term.
		l.Flush()
	} else if p.learner != nil {
		p.learner.acknowledge()
		p.learner.Flush()
	}
}

// Receive takes packets from a link. If they renew sessions, it returns
// a function that tells the service, which the caller runs with no lock held.
func (p *Peer) Receive(link Link, packets []wire.Packet) (renew func()) {
	if p.learner != nil && p.learner.link == link {
		p.learner.receive(packets)
	} else if h := p.handlerOf(link); h != nil {
		return p.receiveFrom(h, packets)
	}
	return nil
}

// Lost reports that a link has ended, or could not be made.
func (p *Peer) Lost(link Link, cause error) {
	if p.learner != nil && p.learner.link == link {
		p.learner.lost(cause)
	} else if h := p.handlerOf(link); h != nil {
		p.drop(h, cause)
	}
}

// Ship tells a serving peer's replica whether it is the one that ships.
func (p *Peer) Ship(ships bool) {
	if t := p.term; t.ships != ships {
		t.ships = ships
		t.notify(anyTime, func() { p.replica.SetShipping(ships) })
	}
}

// Close ends the term for good. The tasks that remain do not wait for the log.
func (p *Peer) Close() {
	p.closed = true
	p.End(errors.New("this peer is stopping"))
	p.closeHandlers()
}

// Fail is called instead of a failed task's Done. It drops every task but those that call the service.
func (p *Peer) Fail(cause error) {
	p.working, p.failed = false, true
	p.End(cause)
	p.Close()
	p.tasks = slices.DeleteFunc(p.tasks, func(t queuedTask) bool { return !t.callsService })
	for i := range p.tasks {
		p.tasks[i].after = anyTime
	}
}
