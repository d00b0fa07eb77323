package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

const (
	// leaderWait is how long after a learner its leader may decide. The learner
	// redials for that long, and a peer that is looking holds a link for that long.
	leaderWait = time.Second
	// The pause before a redial starts short, as a leader that was named is at most a moment behind.
	firstRedial, slowestRedial = time.Millisecond / 2, 20 * time.Millisecond
)

// learnerStage is how far a learner has come.
type learnerStage int

const (
	awaitingEpoch learnerStage = iota
	storingEpoch               // As accepted.
	awaitingMode               // DIFF, TRUNC or SNAP is due.
	receiving                  // It holds or spools the history until NEWLEADER.
	rewriting                  // It truncates or installs the snapshot, and empties the spool.
	logging                    // It waits for the history to be durable.
	adoptingEpoch              // It stores the epoch as current.
	acknowledged               // UPTODATE is due.
	toldUpToDate
)

// learner is a term as a follower or an observer.
type learner struct {
	*term
	link        Link           // Nil while it waits to redial.
	spool       ensemble.Spool // The link's.
	out         []byte         // Packets that wait for Flush.
	stage       learnerStage
	deadline    time.Duration // Of the dial, and once that is answered, of the next heartbeat.
	redialUntil time.Duration
	silence     silence
	heardAt     time.Duration
	hasAnswered bool // It has answered a ping since its last heartbeat.

	source               int64 // The leader, or an observer master.
	began                time.Duration
	mastersTried         int
	syncs, revalidations waiters

	sourceConfirms bool // The source has a quorum confirm each sync.
	hasBarrier     bool // Out holds a write that confirms every sync until the next Flush.

	abstains, wantsSnapshot bool
	resendAfter             int64 // The end of the log as the leader is told it, to have the next transaction resent; or wire.None.
	relation                ensemble.Relation
	catchUp

	// received and committed are how far the leader's proposals and commits have come.
	received, committed int64
	acked               int64
	designated          int64 // The leader that the pending membership came with, or wire.None.
}

func (p *Peer) learn(abstains bool) {
	p.term.role = ensemble.Following
	if p.cfg.Self().Observer {
		p.term.role = ensemble.Observing
	}
	p.closeHandlers()
	p.learner = &learner{
		term: p.term, designated: wire.None, resendAfter: wire.None, began: p.now, redialUntil: never,
		abstains: abstains, wantsSnapshot: abstains && p.history.last == 0,
	}
	p.learner.dial()
}

func (l *learner) dial() {
	source, timeout := l.chooseSource()
	l.link, l.spool = l.cfg.Dial(source)
	l.stage, l.deadline = awaitingEpoch, l.now+timeout
	l.link.Send(wire.AppendInfo(nil, wire.Info{
		ID: l.cfg.ID, Observer: l.role == ensemble.Observing, AcceptedEpoch: l.acceptedEpoch, ConfigVersion: l.cfg.Version,
		Trailer: wire.Trailer{Paddock: true, Abstains: l.abstains, ChecksHistory: true, HandsOver: true},
	}))
}

func (l *learner) hangUp() {
	if l.link != nil {
		l.link.Close()
	}
	l.link, l.out, l.catchUp = nil, nil, catchUp{}
}

func (l *learner) lost(cause error) {
	switch {
	case l.stage != awaitingEpoch:
		l.End(cause)
	case l.now >= l.redialUntil:
		l.End(fmt.Errorf("%w, before it offered an epoch; if this goes on, check that its zoo.cfg lists server.%d, and read its log", cause, l.cfg.ID))
	default:
		l.hangUp()
		l.deadline = l.now + min(max(l.now-l.began, firstRedial), slowestRedial)
	}
}

func (l *learner) expire() {
	switch {
	case l.link == nil:
		l.dial()
	case l.stage == awaitingEpoch && l.source != l.leaderID:
		l.hangUp()
		l.dial()
	case l.stage == awaitingEpoch:
		l.End(errors.New("it did not sync this server within initLimit"))
	case l.now >= l.leaseEnd():
		l.End(errors.New("nothing has been read from it for syncLimit"))
	default:
		l.heartbeat()
	}
}

func (l *learner) receive(packets []wire.Packet) {
	l.countReceived(packets)
	l.noteHeard(packets)
	for i := range packets {
		if err := l.handle(&packets[i]); err != nil {
			l.refuse(fmt.Errorf("its %s at %s: %w", packets[i].Type, zxid.Hex(packets[i].Zxid), err))
			return
		} else if l.over {
			return
		}
	}
	if l.observerMaster != nil {
		l.observerMaster.advance()
		l.observerMaster.sendBroadcast()
	}
	l.silence, l.heardAt = silence{}, l.now
	l.makeRoom()
	l.Flush()
}

// errNoFit means that the leader's history does not continue ours.
var errNoFit = errors.New("it does not fit this server's history")

// refuse leaves the leader, or starts again where another kind of sync would help.
func (l *learner) refuse(cause error) {
	switch {
	case errors.Is(cause, errResend):
		l.logger.Debug("dialling the leader again", "leader", l.leaderID, "cause", cause)
	case errors.Is(cause, errNoFit) && l.stage <= receiving && !l.wantsSnapshot:
		l.logger.Info("asking the leader for a snapshot", "leader", l.leaderID, "cause", cause)
		l.wantsSnapshot = true
	default:
		l.End(cause)
		return
	}
	l.hangUp()
	l.dial()
}

func (l *learner) handle(p *wire.Packet) error {
	switch {
	case p.Type == wire.Ping:
		l.hasAnswered = true
		l.ping(p.Zxid)
		return nil
	case p.Type == wire.HandOver:
		l.takeHandOver(p.Zxid)
		return nil
	case l.stage == awaitingEpoch && p.Type == wire.LeaderInfo:
		trailer, id := p.LeaderTrailer()
		l.sourceConfirms, l.leaderIsPlain, l.deadline = trailer.Paddock, !trailer.RunsExtensions, l.nextBeat()
		l.leaderHandsOver = trailer.HandsOver
		if err := l.takeHistoryID(id); err != nil {
			return err
		}
		return l.acceptEpoch(zxid.Epoch(p.Zxid))
	case l.stage == awaitingMode:
		return l.beginSync(p)
	case l.stage < receiving:
		return errOutOfTurn
	}
	switch p.Type {
	case wire.Proposal:
		return l.takeEntry(p)
	case wire.Commit, wire.CommitAndActivate:
		return l.takeCommit(p)
	case wire.Inform, wire.InformAndActivate:
		if err := l.takeEntry(p); err != nil {
			return err
		}
		return l.takeCommit(p)
	case wire.NewLeader:
		return l.storeHistory(p)
	case wire.UpToDate:
		return l.takeUpToDate()
	}
	return l.takeAnswer(p)
}

func (l *learner) takeEntry(p *wire.Packet) error {
	e, err := p.Entry()
	switch {
	case err != nil:
		return err
	case l.mode == wire.Snap && e.Zxid <= l.shared:
		return nil // Apache takes its snapshot after it has chosen what to send.
	case !zxid.Follows(l.received, e.Zxid) || zxid.Epoch(e.Zxid) > l.epoch:
		return fmt.Errorf("%w, which has reached %s", errNoFit, zxid.Hex(l.received))
	}
	if l.stage > receiving { // NEWLEADER's membership stands for all that came before it.
		if err := l.noteReconfig(e); err != nil {
			return err
		}
	}
	switch {
	case l.stage == receiving && l.isResent(e):
		if err := l.skipResent(e); err != nil {
			return err
		}
	case l.stage < logging:
		l.held, l.heldBytes = append(l.held, e), l.heldBytes+sizeOf(e)
	default:
		l.history.append(e)
	}
	l.received = e.Zxid
	return nil
}

func (l *learner) takeCommit(p *wire.Packet) error {
	if p.Zxid > l.committed && !l.hasReceived(p.Zxid) {
		return errors.New("it was never proposed")
	}
	if p.Type == wire.CommitAndActivate || p.Type == wire.InformAndActivate {
		l.designated = jute.NewReader(p.Data).Int64()
	}
	if l.observerMaster != nil {
		l.observerMaster.inform(p)
	}
	l.committed = max(l.committed, p.Zxid)
	l.release()
	return nil
}

// hasReceived reports whether a zxid that is not yet committed is a transaction's, and lies in no gap between epochs.
func (l *learner) hasReceived(z int64) bool {
	if zxid.Epoch(z) >= zxid.Epoch(l.received) {
		return z <= l.received && !isEpochStart(z)
	}
	if n := countUpTo(l.held, z); n > 0 {
		return l.held[n-1].Zxid == z
	}
	found, _ := l.history.floor(z)
	return found == z
}

// release lets the replica have what is committed, once the epoch is known to be established.
func (l *learner) release() {
	if l.phase == broadcast {
		l.history.commit(l.committed)
	}
	// A commit in this epoch proves as much as UPTODATE, and the next reconfig may follow it.
	isEstablished := l.stage == toldUpToDate || l.stage > receiving && l.committed > zxid.Make(l.epoch, 0)
	if isEstablished && l.cfg.Next.IsSet() && l.cfg.Next.Version <= max(l.committed, zxid.Make(l.epoch, 0)) {
		l.activate()
	}
	switch {
	case l.over || l.phase == broadcast:
	case l.stage == toldUpToDate && l.committed >= l.history.applied:
		// Until then the replica holds proposals from before its boot, which no client may see.
		l.serve(l.committed, l, l.beginObserverMaster)
	}
}

// takeAnswer takes the leader's answer to a sync or a revalidation.
func (l *learner) takeAnswer(p *wire.Packet) error {
	switch {
	case l.phase == broadcast && p.Type == wire.Sync:
		if observer := l.syncs.take(); observer != nil {
			l.observerMaster.passAnswer(observer, p)
			return nil
		}
		l.notify(l.committed, func() { l.service.Synced() })
	case l.phase == broadcast && p.Type == wire.Revalidate:
		session, isOpen, err := p.Revalidated()
		if err != nil {
			return err
		}
		if observer := l.revalidations.take(); observer != nil {
			l.observerMaster.passAnswer(observer, p)
			return nil
		}
		l.notify(l.committed, func() { l.service.(ensemble.LearnerService).Revalidated(session, isOpen) })
	default:
		return errOutOfTurn
	}
	return nil
}

// acknowledge tells the leader what has become durable.
func (l *learner) acknowledge() {
	if l.stage == logging && l.history.logged >= l.historyEnd {
		l.adoptEpoch()
	}
	for l.stage >= acknowledged && l.role == ensemble.Following && l.acked < l.history.logged {
		l.acked++
		l.out = wire.Append(l.out, wire.Ack, l.acked, nil)
	}
}

func (l *learner) Append(...ensemble.Entry) { panic("zab: a learner made a proposal") }

func (l *learner) Forward(requests ...ensemble.Request) {
	for i := 0; i < len(requests) && !l.over; i++ {
		l.out = wire.AppendRequest(l.out, requests[i])
	}
}

func (l *learner) Revalidate(s ensemble.Session) {
	if !l.over {
		l.revalidations = append(l.revalidations, nil)
		l.out = wire.AppendSessions(l.out, wire.Revalidate, wire.None, s)
	}
}

func (l *learner) Flush() {
	if l.over {
		return
	}
	l.history.flush()
	if len(l.out) > 0 {
		l.link.Send(l.out)
		l.out, l.hasBarrier = base.RecycleBytes(l.out), false
	}
}
