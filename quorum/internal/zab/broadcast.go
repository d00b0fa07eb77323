package zab

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

func (h *learnerHandler) hearsBroadcast() bool { return h.stage >= syncing && h.stage != dropped }

// Append proposes transactions.
func (l *leader) Append(entries ...ensemble.Entry) {
	for _, e := range entries {
		l.propose(e.Zxid, e.Data)
	}
}

func (l *leader) propose(z int64, data []byte) {
	l.isExhausted = l.isExhausted || uint32(z) >= l.cfg.RolloverAt
	if l.over || l.isExhausted {
		return
	}
	if want := max(l.lastProposed(), zxid.Make(l.epoch, 0)) + 1; z != want {
		panic(fmt.Sprintf("zab: %s was proposed where %s is due", zxid.Hex(z), zxid.Hex(want)))
	}
	l.broadcast(ensemble.Entry{Zxid: z, Data: append(l.chunks.Take(len(data))[:0], data...)})
	l.sizes.note(len(data))
}

func (l *leader) broadcast(e ensemble.Entry) {
	if l.cfg.Next.IsSet() {
		l.deferred = append(l.deferred, e)
		return
	}
	if err := l.noteReconfig(e); err != nil {
		panic(fmt.Sprintf("zab: %v", err))
	}
	l.history.append(e)
	l.unreported++
	l.toFollowers = wire.Append(l.toFollowers, wire.Proposal, e.Zxid, e.Data)
}

func (l *leader) lastProposed() int64 {
	if n := len(l.deferred); n > 0 {
		return l.deferred[n-1].Zxid
	}
	return l.history.last
}

func (l *leader) Forward(...ensemble.Request) { panic("zab: a leader forwarded a request") }
func (l *leader) Revalidate(ensemble.Session) { panic("zab: a leader asked itself for a session") }

func (l *leader) Flush() {
	if l.over {
		return
	}
	l.timeProposals()
	l.sendBroadcast()
	l.askForConfirmation()
	l.history.flush()
	if l.isExhausted && l.committed == l.lastProposed() {
		l.End(errors.New("the epoch has run out of zxids"))
	}
}

func (l *leader) countAck(h *learnerHandler, z int64) error {
	if z <= zxid.Make(l.epoch, 0) { // It is committed already, or is no transaction.
		return nil
	}
	if z > l.history.last {
		return fmt.Errorf("%s was never proposed", zxid.Hex(z))
	}
	h.logged = max(h.logged, z) // A log is written in order.
	return nil
}

// quorumLogged returns the last zxid that the leader and a quorum have logged.
func (l *leader) quorumLogged() int64 {
	hasQuorum := func(z int64) bool {
		return l.isQuorum(func(h *learnerHandler) bool { return h.stage >= synced && h.logged >= z })
	}
	own, best := l.history.logged, l.committed
	if own > best && hasQuorum(own) {
		return own
	}
	for _, h := range l.handlers {
		if best < h.logged && h.logged < own && hasQuorum(h.logged) {
			best = h.logged
		}
	}
	return best
}

// commit commits what it can, and answers each sync in its place among the commits.
func (l *leader) commit() {
	from, upTo := l.committed, l.releasedUpTo(l.quorumLogged())
	if l.answerSyncs(upTo); upTo == from {
		return
	}
	l.commitUpTo(upTo)
	if l.cfg.Next.Version == upTo && !l.activate() {
		return
	}
	for _, h := range l.handlers {
		if h.stage == unsynced {
			l.synchronize(h)
		}
	}
}

func (l *leader) commitUpTo(z int64) {
	hasObservers := slices.ContainsFunc(l.handlers, func(h *learnerHandler) bool { return h.Observer })
	entries := l.history.between(l.committed, z)
	l.timeCommit(z, len(entries))
	for _, e := range entries {
		if e.Zxid == l.cfg.Next.Version {
			successor := jute.AppendInt64(nil, l.chooseSuccessor())
			l.toFollowers = wire.Append(l.toFollowers, wire.CommitAndActivate, e.Zxid, successor)
			l.toObservers = wire.Append(l.toObservers, wire.InformAndActivate, e.Zxid, append(successor, e.Data...))
			continue
		}
		l.toFollowers = wire.Append(l.toFollowers, wire.Commit, e.Zxid, nil)
		if hasObservers {
			l.toObservers = wire.Append(l.toObservers, wire.Inform, e.Zxid, e.Data)
		}
	}
	l.committed = z
	l.history.commit(z)
}
