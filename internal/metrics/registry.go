// Package metrics holds one server's measurements, under Apache's names. The
// word mntr, the admin server and Prometheus all show one [Reading] of them.
//
// Recording does no I/O and reads no clock, so the protocol's core may do it.
// Except for a [Tally], everything here is safe for concurrent use.
package metrics

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// Registry is all that a server measures. The zero Registry is ready for use.
//
// A field's tag gives its name, and marks the summaries of which Apache reports
// percentiles. docs/metrics.md says what each one measures.
type Registry struct {
	Port
	Chain
	Disk
	Quorum
	Admin

	BucketRequests Set[Counter] `metric:"bucket_requests"`
	BucketErrors   Set[Counter] `metric:"bucket_errors"`
	Pauses         Timer        `metric:"jvm_pause_time_ms,percentiles"`

	mu      sync.Mutex
	sources []func(*Reading)
}

// Port measures clients' connections.
type Port struct {
	ConnectionRequests    Counter `metric:"connection_request_count"`
	ConnectionsRejected   Counter `metric:"connection_rejected"`
	ConnectionsDropped    Counter `metric:"connection_drop_count"`
	ConnectionsResumed    Counter `metric:"connection_revalidate_count"`
	ConnectionsExpired    Counter `metric:"sessionless_connections_expired"`
	ConnectionsNotServed  Counter `metric:"cnxn_closed_without_zk_server_running"`
	TokenDeficit          Summary `metric:"connection_token_deficit"`
	LargeRequestsRejected Counter `metric:"large_requests_rejected"`
	MemoryEvictions       Counter `metric:"client_memory_evictions"`
	BytesReceived         Counter `metric:"bytes_received_count"`
	ResponseBytes         Counter `metric:"response_bytes"`
	WatchBytes            Counter `metric:"watch_bytes"`

	FailedHandshakes Counter `metric:"unsuccessful_handshake"`
	FailedAuths      Counter `metric:"auth_failed_count"`
	PlainLocal       Counter `metric:"non_mtls_local_conn_count"`
	PlainRemote      Counter `metric:"non_mtls_remote_conn_count"`

	Compressed    Counter `metric:"compressed_conn_count"`
	Xid64         Counter `metric:"xid64_conn_count"`
	Traced        Counter `metric:"traced_conn_count"`
	TraceContexts Counter `metric:"trace_contexts_received"`
}

// Chain measures requests, stage by stage.
type Chain struct {
	ReadLatency        Timer `metric:"readlatency,percentiles"`
	UpdateLatency      Timer `metric:"updatelatency,percentiles"`
	PropagationLatency Timer `metric:"propagation_latency,percentiles"`

	ThrottleTime          Timer   `metric:"request_throttle_queue_time_ms,percentiles"`
	ThrottleWaits         Counter `metric:"request_throttle_wait_count"`
	ThrottledOps          Counter `metric:"throttled_ops"`
	StaleRequests         Counter `metric:"stale_requests"`
	StaleRequestsDropped  Counter `metric:"stale_requests_dropped"`
	StaleReplies          Counter `metric:"stale_replies"`
	HeldConnections       Counter `metric:"held_connections_resumed"`
	HeldConnectionsClosed Counter `metric:"held_connections_closed"`
	WritesProposedAgain   Counter `metric:"writes_proposed_again"`
	RateQuotaWaits        Counter `metric:"rate_quota_waits"`
	RateQuotaWaitTime     Timer   `metric:"rate_quota_wait_time_ms"`

	PrepQueued    Counter `metric:"prep_processor_request_queued"`
	PrepQueueSize Summary `metric:"prep_processor_queue_size"`
	PrepQueueTime Timer   `metric:"prep_processor_queue_time_ms,percentiles"`
	PrepTime      Timer   `metric:"prep_process_time"`
	ClosePrepTime Timer   `metric:"close_session_prep_time,percentiles"`

	Applied         Counter `metric:"request_commit_queued"`
	CommitBatchSize Summary `metric:"commit_commit_proc_req_queued"`
	CommitQueueSize Summary `metric:"requests_in_session_queue"`
	CommitTime      Timer   `metric:"commit_process_time"`
	ReadCommitWait  Timer   `metric:"read_commitproc_time_ms,percentiles"`
	WriteCommitWait Timer   `metric:"write_commitproc_time_ms,percentiles"`
	ReadFinalTime   Timer   `metric:"read_final_proc_time_ms,percentiles"`
	WriteFinalTime  Timer   `metric:"write_final_proc_time_ms,percentiles"`

	CreatedWatches  Summary `metric:"node_created_watch_count"`
	DeletedWatches  Summary `metric:"node_deleted_watch_count"`
	ChangedWatches  Summary `metric:"node_changed_watch_count"`
	ChildrenWatches Summary `metric:"node_children_watch_count"`

	DataShared          Counter `metric:"response_packet_cache_hits"`
	DataCopied          Counter `metric:"response_packet_cache_misses"`
	ChildrenCacheHits   Counter `metric:"response_packet_get_children_cache_hits"`
	ChildrenCacheMisses Counter `metric:"response_packet_get_children_cache_misses"`

	EnsembleNamesRight     Counter `metric:"ensemble_auth_success"`
	EnsembleNamesWrong     Counter `metric:"ensemble_auth_fail"`
	EnsembleNamesUnchecked Counter `metric:"ensemble_auth_skip"`

	ExtensionCalls Set[Counter] `metric:"extension_calls"`

	SessionsExpired  Counter      `metric:"stale_sessions_expired"`
	QuotaRefusals    Set[Counter] `metric:"quota_exceeded_error_per_namespace"`
	DigestMismatches Counter      `metric:"digest_mismatches_count"`
}

// Disk measures the log and the snapshots.
type Disk struct {
	FsyncTime  Timer   `metric:"fsynctime"`
	SlowFsyncs Counter `metric:"fsync_threshold_exceed_count"`

	SyncQueued            Counter `metric:"sync_processor_request_queued"`
	SyncQueueSize         Summary `metric:"sync_processor_queue_size"`
	SyncBatchSize         Summary `metric:"sync_processor_batch_size"`
	SyncQueueTime         Timer   `metric:"sync_processor_queue_time_ms,percentiles"`
	SyncFlushTime         Timer   `metric:"sync_processor_queue_flush_time_ms,percentiles"`
	SyncQueueAndFlushTime Timer   `metric:"sync_processor_queue_and_flush_time_ms,percentiles"`
	SyncTime              Timer   `metric:"sync_process_time"`

	SnapshotTime     Timer   `metric:"snapshottime"`
	LoadTime         Timer   `metric:"dbinittime"`
	SnapshotLoadTime Timer   `metric:"startup_snap_load_time"`
	ReplayTime       Timer   `metric:"startup_txns_load_time"`
	Replayed         Summary `metric:"startup_txns_loaded"`
}

// Quorum measures elections and the peer protocol.
type Quorum struct {
	Elections             Counter `metric:"looking_count"`
	ElectionTime          Timer   `metric:"election_time"`
	UnavailableTime       Timer   `metric:"unavailable_time"`
	LeaderUnavailableTime Timer   `metric:"leader_unavailable_time"`
	FollowerSyncTime      Timer   `metric:"follower_sync_time"`
	ObserverSyncTime      Timer   `metric:"observer_sync_time"`
	DiffSyncs             Counter `metric:"diff_count"`
	SnapSyncs             Counter `metric:"snap_count"`
	DiffsInFlight         Summary `metric:"inflight_diff_count"`
	SnapsInFlight         Summary `metric:"inflight_snap_count"`

	Proposals         Counter    `metric:"proposal_count"`
	Commits           Counter    `metric:"commit_count"`
	ProposalsReceived Counter    `metric:"learner_proposal_received_count"`
	CommitsReceived   Counter    `metric:"learner_commit_received_count"`
	Revalidations     Counter    `metric:"revalidate_count"`
	QuorumAckLatency  Timer      `metric:"quorum_ack_latency,percentiles"`
	AckLatency        Set[Timer] `metric:"ack_latency,percentiles"`

	ProposalLatency    Timer `metric:"proposal_latency,percentiles"`
	AckCreationLatency Timer `metric:"proposal_ack_creation_latency,percentiles"`
	CommitLatency      Timer `metric:"commit_propagation_latency,percentiles"`
}

// Admin measures the admin server.
type Admin struct {
	PlainAdminConnections Counter `metric:"insecure_admin_count"`

	SnapshotErrors   Counter `metric:"snapshot_error_count"`
	SnapshotsLimited Counter `metric:"snapshot_rate_limited_count"`
	RestoreErrors    Counter `metric:"restore_error_count"`
	RestoresLimited  Counter `metric:"restore_rate_limited_count"`
	RestoreTime      Timer   `metric:"restore_time"`
}

// instrument is a field of a [Registry].
type instrument interface {
	// read completes s, which has its name, and adds it to a reading.
	read(s Sample, now time.Time, into *Reading)
}

// AddSource has every reading call source first, to add gauges and hand over tallies.
func (r *Registry) AddSource(source func(*Reading)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources = append(r.sources, source)
}

// Read returns what the sources report, in their order, and then the instruments by name.
func (r *Registry) Read() Reading {
	r.mu.Lock()
	sources := r.sources
	r.mu.Unlock()
	var reading Reading
	for _, source := range sources {
		source(&reading)
	}
	gauges, now := len(reading), time.Now()
	fields := reflect.ValueOf(r).Elem()
	for _, field := range reflect.VisibleFields(fields.Type()) {
		if tag := field.Tag.Get("metric"); tag != "" {
			name, percentiles := strings.CutSuffix(tag, ",percentiles")
			i := fields.FieldByIndex(field.Index).Addr().Interface().(instrument)
			i.read(Sample{Name: name, Percentiles: percentiles}, now, &reading)
		}
	}
	slices.SortFunc(reading[gauges:], func(a, b Sample) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key)) })
	return reading
}
