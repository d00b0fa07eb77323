package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// nodeCount counts the root twice, as Apache does.
func nodeCount(s chain.Stats) int { return s.Nodes + 1 }

// shownZxid is, on a leader, never below the start of its epoch.
func shownZxid(s chain.Stats, peer ensemble.Status) int64 {
	if peer.Role == ensemble.Leading {
		return max(s.Zxid, s.EpochStart)
	}
	return s.Zxid
}

func versionLine() string { return "Zookeeper version: " + version() + "\n" }

// figures is the rest of the answer to srvr.
func (r *Reporter) figures(s chain.Stats) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Latency min/avg/max: %d/%.4f/%d\n",
		s.MinLatency.Milliseconds(), float64(s.AvgLatency)/float64(time.Millisecond), s.MaxLatency.Milliseconds())
	fmt.Fprintf(&b, "Received: %d\nSent: %d\n", r.Port.Received(), s.Sent)
	fmt.Fprintf(&b, "Connections: %d\nOutstanding: %d\n", r.Port.Connections(), s.Outstanding)
	peer, mode := r.peer()
	fmt.Fprintf(&b, "Zxid: %s\nMode: %s\nNode count: %d\n", zxid.Hex(shownZxid(s, peer)), mode, nodeCount(s))
	if peer.Role == ensemble.Leading {
		fmt.Fprintf(&b, "Proposal sizes last/min/max: %d/%d/%d\n", peer.LastProposal, peer.MinProposal, peer.MaxProposal)
	}
	if r.Port.IsDraining() { // It comes last, since some tools match the lines above as one block.
		fmt.Fprintln(&b, health.DrainedField+": true")
	}
	return b.String()
}
