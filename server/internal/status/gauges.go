package status

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/shipping"
)

func (w *Reporter) mntr() string {
	var b strings.Builder
	for key, value := range w.Metrics.Read().Fields() {
		if fraction, ok := value.(float64); ok {
			value = fmt.Sprintf("%.4f", fraction)
		}
		fmt.Fprintf(&b, "zk_%s\t%v\n", key, value)
	}
	return b.String()
}

// Report adds the server's gauges to a reading: those that it has at this point of its life.
func (w *Reporter) Report(r *metrics.Reading) {
	running, serving := w.running.Load(), w.Port.Chain()
	peer, mode := ensemble.Status{}, "starting"
	if running != nil {
		peer, mode = w.peer()
	}
	r.State("version", version())
	r.State("server_state", mode)
	r.Gauge("uptime", time.Since(w.Started).Milliseconds())
	if open, limit, err := descriptors(); err == nil {
		r.Gauge("open_file_descriptor_count", int64(open))
		r.Gauge("max_file_descriptor_count", int64(min(limit, math.MaxInt64)))
	}
	w.Port.Report(r)
	if serving == nil || serving.IsReadOnly() {
		r.Gauge("serving", 0)
	} else {
		r.Gauge("serving", 1)
	}
	if serving != nil {
		stats := serving.Stats()
		reportChain(r, stats)
		serving.Report(r)
		switch {
		case peer.Role == ensemble.Leading:
			reportLeader(r, peer, stats.Began)
		case peer.Role == ensemble.Observing:
			r.Gauge("observer_master_id", peer.Source)
		case peer.Role == ensemble.Following && w.Config.Ensemble.ObserverMasterPort != 0:
			r.Gauge("synced_observers", int64(peer.SyncedObservers))
		}
	}
	if running != nil && w.Config.Ensemble != nil {
		r.State("peer_state", peerStates[peer.Role]+" - "+peer.Phase)
		r.Gauge("quorum_size", int64(len(peer.Membership.Voters())))
	}
	if running != nil && running.Shipping != nil {
		w.reportBucket(r, running.Shipping)
	}
}

func reportChain(r *metrics.Reading, s chain.Stats) {
	r.Fraction("avg_latency", math.Round(s.AvgLatency.Seconds()*1e7)/1e4)
	r.Gauge("max_latency", s.MaxLatency.Milliseconds())
	r.Gauge("min_latency", s.MinLatency.Milliseconds())
	r.Gauge("packets_sent", s.Sent)
	r.Gauge("outstanding_requests", s.Outstanding)
	r.Gauge("znode_count", int64(nodeCount(s)))
	r.Gauge("watch_count", int64(s.Watches))
	r.Gauge("ephemerals_count", int64(s.Ephemerals))
	r.Gauge("global_sessions", int64(s.Sessions))
	r.Gauge("local_sessions", int64(s.LocalSessions))
	r.Gauge("approximate_data_size", s.Bytes)
}

var peerStates = map[ensemble.Role]string{
	ensemble.Looking: "leaderelection", ensemble.Following: "following", ensemble.Leading: "leading", ensemble.Observing: "observing",
}

func reportLeader(r *metrics.Reading, peer ensemble.Status, began time.Time) {
	r.Gauge("learners", int64(peer.Learners))
	r.Gauge("followers", int64(peer.Learners)) // Its name before 3.6, by which Solr counts observers too.
	r.Gauge("synced_followers", int64(peer.SyncedFollowers))
	r.Gauge("synced_non_voting_followers", int64(peer.SyncedNonVoters))
	r.Gauge("synced_observers", int64(peer.SyncedObservers))
	r.Gauge("pending_syncs", int64(peer.PendingSyncs))
	r.Gauge("leader_uptime", time.Since(began).Milliseconds())
	r.Gauge("last_proposal_size", int64(peer.LastProposal))
	r.Gauge("min_proposal_size", int64(peer.MinProposal))
	r.Gauge("max_proposal_size", int64(peer.MaxProposal))
}

func (w *Reporter) reportBucket(r *metrics.Reading, bucket *shipping.Shipping) {
	progress, ships := bucket.Progress()
	r.State("bucket_state", bucketState(progress, ships))
	r.Gauge("bucket_zxid", progress.Shipped)
	r.Gauge("bucket_lag_ms", w.bucketLag(progress).Milliseconds())
	r.Gauge("bucket_gaps", int64(progress.Gaps))
	if ships {
		r.Gauge("bucket_purge_failures", int64(progress.PurgeFailures))
		r.State("bucket_verify_state", verifyState(progress.Verified))
	}
	if v := progress.Verified; ships && v != nil {
		r.Gauge("bucket_verify_problems", int64(len(v.Gaps)+len(v.Damage)))
		r.Gauge("bucket_verify_age_ms", clock.Since(v.Time).Milliseconds())
	}
	probed := w.Prober.Result()
	r.State("bucket_access", probed.Access)
	r.State("bucket_conditional_writes", probed.Conditional)
}

func bucketState(p bucket.Progress, ships bool) string {
	switch {
	case !ships:
		return "standby"
	case errors.Is(p.Err, bucket.ErrAlarm):
		return "alarm"
	case p.Err != nil:
		return "failing"
	case !p.Attached:
		return "connecting"
	}
	return "shipping"
}

func verifyState(v *bucket.Verification) string {
	switch {
	case v == nil:
		return "pending"
	case !v.Complete:
		return "broken"
	case !v.IsSound():
		return "degraded"
	}
	return "ok"
}
