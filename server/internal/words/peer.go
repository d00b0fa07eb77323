package words

import (
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

const readOnlyMode = "read-only"

func (w *Words) peer() (status ensemble.Status, mode string) {
	if w.Config.Ensemble == nil {
		return status, "standalone"
	}
	status = w.running.Load().Peer()
	if serving := w.Port.Chain(); serving != nil && serving.IsReadOnly() {
		return status, readOnlyMode
	}
	return status, status.Role.Mode()
}

var peerStates = map[ensemble.Role]string{
	ensemble.Looking: "leaderelection", ensemble.Following: "following", ensemble.Leading: "leading", ensemble.Observing: "observing",
}

func peerLines(line func(key string, value any), peer ensemble.Status, s chain.Stats) {
	line("peer_state", peerStates[peer.Role]+" - "+peer.Phase)
	line("quorum_size", len(peer.Membership.Voters()))
	if peer.Role != ensemble.Leading {
		return
	}
	line("learners", peer.Learners)
	line("synced_followers", peer.SyncedFollowers)
	line("synced_non_voting_followers", peer.SyncedNonVoters)
	line("synced_observers", peer.SyncedObservers)
	line("pending_syncs", peer.PendingSyncs)
	line("leader_uptime", time.Since(s.Began).Milliseconds())
	line("last_proposal_size", peer.LastProposal)
	line("min_proposal_size", peer.MinProposal)
	line("max_proposal_size", peer.MaxProposal)
}

func memberConf(e *ensemble.Config, active ensemble.Membership) string {
	self, listed := active.Find(e.ID)
	if !listed {
		self.QuorumPort, self.ElectionPort = e.Self().QuorumPort, e.Self().ElectionPort
	}
	peerType := 0
	if self.Observer {
		peerType = 1
	}
	return fmt.Sprintf("initLimit=%d\nsyncLimit=%d\nelectionAlg=3\nelectionPort=%d\nquorumPort=%d\npeerType=%d\nmembership: \n%s",
		e.InitLimit, e.SyncLimit, self.ElectionPort, self.QuorumPort, peerType, active.Text())
}
