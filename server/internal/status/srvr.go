package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// nodeCount counts the root twice, as Apache does.
func nodeCount(s chain.Stats) int { return s.Nodes + 1 }

func averageLatency(s chain.Stats) string {
	return fmt.Sprintf("%.4f", float64(s.AvgLatency)/float64(time.Millisecond))
}

func (r *Reporter) srvr(s chain.Stats, withClients bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Zookeeper version: %s\n", version())
	if withClients {
		b.WriteString("Clients:\n")
		writeConnections(&b, r.Port.Details(), false)
	}
	fmt.Fprintf(&b, "Latency min/avg/max: %d/%s/%d\n", s.MinLatency.Milliseconds(), averageLatency(s), s.MaxLatency.Milliseconds())
	fmt.Fprintf(&b, "Received: %d\nSent: %d\n", r.Port.Received(), s.Sent)
	fmt.Fprintf(&b, "Connections: %d\nOutstanding: %d\n", r.Port.Connections(), s.Outstanding)
	peer, mode := r.peer()
	if peer.Role == ensemble.Leading {
		s.Zxid = max(s.Zxid, s.EpochStart)
	}
	fmt.Fprintf(&b, "Zxid: %s\nMode: %s\nNode count: %d\n", zxid.Hex(s.Zxid), mode, nodeCount(s))
	if peer.Role == ensemble.Leading {
		fmt.Fprintf(&b, "Proposal sizes last/min/max: %d/%d/%d\n", peer.LastProposal, peer.MinProposal, peer.MaxProposal)
	}
	return b.String()
}
