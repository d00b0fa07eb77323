package zab

import (
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file is how an observer chooses and checks an observer master.

// chooseSource returns whom to learn from, and how long that one has to answer.
// An observer tries the followers in turn, and then falls back on the leader.
func (l *learner) chooseSource() (_ ensemble.Member, timeout time.Duration) {
	if l.role == ensemble.Observing && l.cfg.ObserverMasterPort != 0 {
		ids := l.cfg.Election.Followers(l.leaderID)
		if len(ids) > 0 && (l.mastersTried < len(ids) || l.now < l.began+l.masterWait()) {
			l.mastersTried++
			l.masterTurn++
			master, _ := l.cfg.Members.Find(ids[l.masterTurn%uint64(len(ids))])
			l.source, l.redialUntil = master.ID, never
			return master.AsObserverMaster(l.cfg.ObserverMasterPort), l.masterWait()
		}
	}
	leader, _ := l.cfg.Members.Find(l.leaderID)
	l.source, l.redialUntil = l.leaderID, min(l.redialUntil, l.now+leaderWait)
	return leader, l.initLimit()
}

// masterWait is how long followers have to begin serving, and each to answer.
func (l *learner) masterWait() time.Duration { return max(l.cfg.Tick, leaderWait) }

// checkMastersEpoch refuses a follower that has gone over to another leader. The
// observer would misjudge who ships, and what a reconfig does to its leader.
func (l *learner) checkMastersEpoch(epoch int64) error {
	if l.source != l.leaderID && !l.cfg.Election.MayLead(l.leaderID, epoch) {
		return fmt.Errorf("server %d follows epoch %d, which server %d is not known to lead", l.source, epoch, l.leaderID)
	}
	return nil
}

// checkMastersHistory refuses a follower that lags behind this observer. Apache's would
// have it drop transactions that are committed, and perhaps shipped.
func (l *learner) checkMastersHistory() error {
	last := l.history.last
	if l.source != l.leaderID && zxid.Epoch(last) == l.epoch && !isEpochStart(last) && l.received < last {
		return fmt.Errorf("server %d has only reached %s, and this one %s", l.source, zxid.Hex(l.received), zxid.Hex(last))
	}
	return nil
}
