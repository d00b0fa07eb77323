package status

import (
	"cmp"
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
	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/shipping"
)

func (r *Reporter) mntr() string {
	var b strings.Builder
	for key, value := range r.Metrics.Read().Fields() {
		if fraction, ok := value.(float64); ok {
			value = fmt.Sprintf("%.4f", fraction)
		}
		fmt.Fprintf(&b, "zk_%s\t%v\n", key, value)
	}
	return b.String()
}

// Report adds the server's gauges to a reading: those that it has at this point of its life.
func (r *Reporter) Report(into *metrics.Reading) {
	running, serving := r.running.Load(), r.Port.Chain()
	peer, mode := ensemble.Status{}, "starting"
	if running != nil {
		peer, mode = r.peer()
	}
	into.State("version", version())
	into.State("server_state", mode)
	into.Gauge("uptime", time.Since(r.Started).Milliseconds())
	if open, limit, err := descriptors(); err == nil {
		into.Gauge("open_file_descriptor_count", int64(open))
		into.Gauge("max_file_descriptor_count", int64(min(limit, math.MaxInt64)))
	}
	r.Port.Report(into)
	into.Gauge("serving", oneIf(serving != nil && (!serving.IsReadOnly() || serving.IsReplica()) && !r.Port.IsDraining()))
	if serving != nil {
		stats := serving.Stats()
		reportChain(into, stats)
		serving.Report(into)
		switch {
		case peer.Role == ensemble.Leading:
			reportLeader(into, peer, stats.Began)
		case peer.Role == ensemble.Observing:
			into.Gauge("observer_master_id", peer.Source)
		case peer.Role == ensemble.Following && r.Config.Ensemble.ObserverMasterPort != 0:
			into.Gauge("synced_observers", int64(peer.SyncedObservers))
		}
	}
	if running != nil && r.Config.Ensemble != nil {
		into.State("peer_state", peerStates[peer.Role]+" - "+peer.Phase)
		into.Gauge("drained", oneIf(r.Port.IsDraining()))
		into.Gauge("quorum_size", int64(len(peer.Membership.Voters())))
	}
	if running != nil && running.Shipping != nil {
		r.reportBucket(into, running.Shipping)
	}
	if r.Replica != nil {
		reportReplica(into, r.Replica.Status())
	}
	writable, _ := r.Port.Watch()
	if reason := r.Wait.Reason(); reason != "" && writable == nil {
		into.Sentence("waiting_for", reason, r.Wait.Topic())
	}
}

func oneIf(isSo bool) int64 {
	if isSo {
		return 1
	}
	return 0
}

func reportChain(into *metrics.Reading, s chain.Stats) {
	into.Fraction("avg_latency", math.Round(s.AvgLatency.Seconds()*1e7)/1e4)
	into.Gauge("max_latency", s.MaxLatency.Milliseconds())
	into.Gauge("min_latency", s.MinLatency.Milliseconds())
	into.Gauge("packets_sent", s.Sent)
	into.Gauge("outstanding_requests", s.Outstanding)
	into.Gauge("znode_count", int64(nodeCount(s)))
	into.Gauge("watch_count", int64(s.Watches))
	into.Gauge("ephemerals_count", int64(s.Ephemerals))
	into.Gauge("global_sessions", int64(s.Sessions))
	into.Gauge("local_sessions", int64(s.LocalSessions))
	into.Gauge("approximate_data_size", s.Bytes)
}

var peerStates = map[ensemble.Role]string{
	ensemble.Looking: "leaderelection", ensemble.Following: "following", ensemble.Leading: "leading", ensemble.Observing: "observing",
}

func reportLeader(into *metrics.Reading, peer ensemble.Status, began time.Time) {
	into.Gauge("learners", int64(peer.Learners))
	into.Gauge("followers", int64(peer.Learners)) // Its name before 3.6, by which Solr counts observers too.
	into.Gauge("synced_followers", int64(peer.SyncedFollowers))
	into.Gauge("synced_non_voting_followers", int64(peer.SyncedNonVoters))
	into.Gauge("synced_observers", int64(peer.SyncedObservers))
	into.Gauge("pending_syncs", int64(peer.PendingSyncs))
	into.Gauge("leader_uptime", time.Since(began).Milliseconds())
	into.Gauge("last_proposal_size", int64(peer.LastProposal))
	into.Gauge("min_proposal_size", int64(peer.MinProposal))
	into.Gauge("max_proposal_size", int64(peer.MaxProposal))
}

func (r *Reporter) reportBucket(into *metrics.Reading, bucket *shipping.Shipping) {
	progress, ships := bucket.Progress()
	into.State("bucket_state", bucketState(progress, ships))
	into.State("bucket_fault", string(cmp.Or(bucket.Fault(), "none")))
	into.Gauge("bucket_zxid", progress.Shipped)
	into.Gauge("bucket_lag_ms", r.bucketLag(progress).Milliseconds())
	into.Gauge("bucket_gaps", int64(progress.Gaps))
	into.State("bucket_durability", durability(progress))
	if ships {
		into.Gauge("bucket_purge_failures", int64(progress.PurgeFailures))
		into.State("bucket_verify_state", verifyState(progress.Verified))
	}
	if v := progress.Verified; ships && v != nil {
		into.Gauge("bucket_verify_problems", int64(len(v.Gaps)+len(v.Damage)))
		into.Gauge("bucket_verify_age_ms", clock.Since(v.Time).Milliseconds())
	}
	probed := r.Prober.Result()
	into.State("bucket_access", probed.Access)
	into.State("bucket_conditional_writes", probed.Conditional)
}

func reportReplica(into *metrics.Reading, s replica.Status) {
	into.State("replica_state", s.State())
	if s.Timeline != 0 {
		into.Gauge("replica_timeline", int64(s.Timeline))
		into.Gauge("replica_zxid", int64(s.Zxid))
		into.Gauge("replica_staleness_ms", time.Since(s.AsOf).Milliseconds())
	}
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

// durability is what the bucket records, whatever this server's setting.
func durability(p bucket.Progress) string {
	switch {
	case !p.Attached:
		return "unknown"
	case p.Sync:
		return "sync"
	}
	return "async"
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
