package server_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestMetricsCountWhatClientsDo(t *testing.T) {
	t.Parallel()
	extra := settings{"admin.serverPort": "0"}
	provider := withPrometheus(t, extra)
	m := newMachine(t, extra).start()
	s := m.dial()
	s.do(create("/a", strings.Repeat("x", 5000)))
	s.do(watchData("/a"))
	s.do(getData("/a"))
	s.do(getData("/a"))
	s.do(setData("/a", ""))
	s.expectEvent(proto.NodeDataChanged, "/a")

	for _, addr := range []string{provider, m.AdminAddr()} {
		got := scrape(t, addr)
		got.expect(t, series{
			"readlatency_count": 3, "updatelatency_count": 2, "propagation_latency_count": 3, "request_throttle_queue_time_ms_count": 5,
			"prep_processor_request_queued": 2, "sync_processor_request_queued": 3, "request_commit_queued": 3,
			"fsynctime_count": 3, "sync_processor_batch_size_sum": 3, `sync_processor_batch_size{quantile="0.5"}`: 1,
			"response_packet_cache_hits": 0, "response_packet_cache_misses": 3,
			"node_changed_watch_count_sum": 1, "node_deleted_watch_count_sum": 0, "watch_bytes": 4 + 16 + 8 + 4 + 2,
			"max_client_response_size": 16 + 4 + 5000 + proto.StatSize, "min_client_response_size": 16 + 4 + 2,
			"connection_request_count": 1, "znode_count": 6, "serving": 1, `server_state{value="standalone"}`: 1,
		})
		got.expectPositive(t, `readlatency{quantile="0.99"} updatelatency{quantile="0.9"} fsynctime_sum prep_process_time_sum
			sync_processor_queue_time_ms_sum sync_processor_queue_flush_time_ms_sum commit_process_time_sum
			write_commitproc_time_ms_sum read_final_proc_time_ms_sum write_final_proc_time_ms_sum go_goroutines`)
		if in, out := got["bytes_received_count"], got["response_bytes"]; in < 5000 || in > 5400 || out < 15000 || out > 15500 {
			t.Errorf("%v bytes came in and %v went out, for one write and three reads of 5000", in, out)
		}
	}
	if reads := m.gauge("cnt_readlatency"); reads != 3 {
		t.Errorf("mntr counts %d reads", reads)
	}
	m.stop()
	scrape(t, m.start().AdminAddr()).expect(t, series{"readlatency_count": 0, "startup_txns_loaded_sum": 3, "dbinittime_count": 1})
}

func TestMetricsCountWhatExpiresOrIsRefused(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{
		"tickTime": "10", "maxSessionTimeout": "3600000", "largeRequestThreshold": "100", "largeRequestMaxBytes": "200", "enforceQuota": "true",
	}).start()
	s := m.dial()
	s.do(create("/q", "12345"))
	s.do(create("/zookeeper/quota/q", ""))
	s.do(create("/zookeeper/quota/q/zookeeper_limits", "count=7,bytes=-1=;countHardLimit=1"))
	s.do(create("/zookeeper/quota/q/zookeeper_stats", ""))
	s.expect(proto.QuotaExceeded, create("/q/more", ""))
	s.send(setDataOfSize(300))
	s.expectHangUp()
	m.dialWith(s.Resume())
	m.dialWith(proto.ConnectRequest{TimeoutMs: 500})
	for name, want := range map[string]int{
		"stale_sessions_expired": 1, "cnt_close_session_prep_time": 1, "large_requests_rejected": 1, "connection_revalidate_count": 1, "q_quota_exceeded_error_per_namespace": 1,
		"q_quota_count_limit_per_namespace": 1, "q_quota_count_usage_per_namespace": 1, "q_quota_bytes_usage_per_namespace": 5,
	} {
		m.awaitGauge(name, want, want)
	}

	m = newMachine(t, settings{"nio.sessionlessCnxnTimeout": "1", "admin.serverPort": "0"}).start()
	m.socket()
	awaitSeries(t, m.AdminAddr(), "sessionless_connections_expired").expect(t, series{"connection_drop_count": 0})
}

func TestMetricsCountHandshakes(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	m := newMachine(t, securePort(ca, settings{"clientPort": "0", "clientPortAddress": "127.0.0.1", "admin.serverPort": "0"})).start()
	m.dial().Close()
	awaitSeries(t, m.AdminAddr(), "connection_drop_count").expect(t, series{"non_mtls_local_conn_count": 1, "non_mtls_remote_conn_count": 0})
	socket, err := net.Dial("tcp", m.SecureAddr())
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	awaitSeries(t, m.AdminAddr(), "outstanding_tls_handshake")
	if _, err := socket.Write([]byte("this is no TLS")); err != nil {
		t.Fatal(err)
	}
	awaitSeries(t, m.AdminAddr(), "auth_failed_count").expect(t, series{"unsuccessful_handshake": 1, "outstanding_tls_handshake": 0})
}

func TestMetricsCountThrottledAndStaleRequests(t *testing.T) {
	t.Parallel()
	m, tap := startTapped(t, settings{"request_throttle_max_requests": "1", "request_throttle_stall_time": "5"})
	first, second := m.dial(), m.dial()
	release := tap.holdSync(first, create("/first", ""))
	second.send(create("/stale", ""))
	m.awaitGauge("request_throttle_wait_count", 1, 1<<30)
	second.Close()
	m.awaitGauge("stale_requests_dropped", 1, 1)
	first.Close()
	m.awaitGauge("num_alive_connections", 1, 1)
	release()
	m.awaitGauge("stale_replies", 1, 1)
}

func TestSlowSyncWarns(t *testing.T) {
	t.Parallel()
	for threshold, want := range map[string]bool{"20": true, "3600000": false} {
		m, tap := startTapped(t, settings{"fsync.warningthresholdms": threshold})
		s := m.dial()
		time.AfterFunc(30*time.Millisecond, tap.holdSync(s, create("/a", "")))
		s.next(proto.OK)
		warned, counted := strings.Contains(m.log.String(), "passed fsync.warningthresholdms"), m.gauge("fsync_threshold_exceed_count") > 0
		if slowest := m.gauge("max_fsynctime"); warned != want || counted != want || slowest < 30 {
			t.Errorf("a sync of %d ms against %s: warned %v, counted %v", slowest, threshold, warned, counted)
		}
	}
}

func TestClientsThatConnectTooFastAreRefused(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"connection_throttle_tokens": "2", "connection_throttle_fill_time": "3600000"}).start()
	s := m.dial()
	m.dial()
	if _, err := client.Dial(t.Context(), m.Addr(), proto.ConnectRequest{}); !client.IsHangUp(err) {
		t.Fatalf("the third client got %v, want a hang-up", err)
	}
	m.awaitLog("raise connection_throttle_tokens")
	s.do(getData("/"))
	for name, want := range map[string]int{"connection_rejected": 1, "connection_request_count": 2, "max_connection_token_deficit": 2} {
		m.awaitGauge(name, want, want)
	}
}

func TestMetricsFollowAnEnsembleAndAnswerWithoutALeader(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 0, settings{"admin.serverPort": "0", "admin.serverAddress": "127.0.0.1"})
	first := ps[0].start()
	alone := awaitSeries(t, first.AdminAddr(), `waiting_for{value="there is no leader`)
	alone.expect(t, series{"serving": 0, `server_state{value="looking"}`: 1, "looking_count": 1, "election_time_count": 0})

	ps[1:].start()
	leader, followers := ps.roles()
	s := followers[0].dial()
	s.do(create("/a", ""))
	s.Close()
	followers[0].dialWith(s.Resume())
	for _, p := range followers {
		awaitSeries(t, leader.AdminAddr(), fmt.Sprintf(`ack_latency_sum{key="%s"}`, p.config.Settings["myid"]))
	}
	syncs := func(mode string) float64 {
		return float64(len(regexp.MustCompile(`syncing a learner.* mode=`+mode).FindAllString(leader.log.String(), -1)))
	}
	got := scrape(t, leader.AdminAddr())
	got.expect(t, series{
		"proposal_count": 3, "commit_count": 3, "revalidate_count": 1, "synced_followers": 2,
		"snap_count": syncs("SNAP"), "diff_count": syncs("DIFF"), "inflight_diff_count_count": syncs("DIFF"),
	})
	got.expectPositive(t, "inflight_diff_count_sum election_time_sum leader_unavailable_time_sum quorum_ack_latency_sum prep_processor_request_queued")
	got.expectPositive(t, "proposal_ack_creation_latency_sum")
	got = scrape(t, followers[0].AdminAddr())
	got.expect(t, series{"learner_proposal_received_count": 3, "learner_commit_received_count": 3, "updatelatency_count": 1, "proposal_count": 0})
	got.expectPositive(t, "follower_sync_time_sum unavailable_time_sum")
	got.expect(t, series{"proposal_latency_count": 3, "commit_propagation_latency_count": 3})
	if arrived, committed := got["proposal_latency_sum"], got["commit_propagation_latency_sum"]; arrived <= 0 || committed < arrived || committed > 600_000 {
		t.Errorf("two proposals took %v ms to arrive, and their commits %v", arrived, committed)
	}
	awaitSeries(t, followers[0].AdminAddr(), "proposal_ack_creation_latency_sum")

	ps.without(followers[0]).stop()
	after := awaitSeries(t, followers[0].AdminAddr(), "waiting_for")
	after.expect(t, series{"serving": 0, "updatelatency_count": 1})
	if _, stale := after["znode_count"]; stale {
		t.Error("a server without a leader reports a tree")
	}
}

func TestMetricsShowTheBucketEvenBeforeTheStart(t *testing.T) {
	t.Parallel()
	extra := settings{"bucket.verifyInterval": "20ms"}
	addr := withPrometheus(t, extra)
	m := newTestBucket(t).machine(extra)
	m.link.inject(bucketDown)
	finish, _ := m.startWaiting("")
	down := awaitSeries(t, addr, `waiting_for{value="a failure`)
	down.expect(t, series{`server_state{value="starting"}`: 1, `bucket_errors{key="delete"}`: 0})
	down.expectPositive(t, `bucket_errors{key="list"}`)
	m.link.inject(nil)
	finish()
	healthy := awaitSeries(t, addr, `bucket_verify_state{value="ok"}`)
	healthy.expect(t, series{`bucket_errors{key="put"}`: 0, `bucket_state{value="shipping"}`: 1, "bucket_verify_problems": 0})
	healthy.expectPositive(t, `bucket_requests{key="put"} bucket_requests{key="get"}`)
	m.link.inject(bucketDown)
	awaitSeries(t, addr, `bucket_state{value="failing"}`)
	m.link.inject(nil)
}

func TestProfilesAreServedOnlyIfAsked(t *testing.T) {
	t.Parallel()
	port := strconv.Itoa(testkit.ReservePort(t))
	extra := settings{"pprof.httpPort": port, "admin.serverPort": "0"}
	newMachine(t, extra).start() // It leaves the port free.
	extra["pprof.enabled"] = "true"
	m := newMachine(t, extra).start()
	for path, want := range map[string]string{
		"": "200 allocs", "goroutine?debug=1": "200 goroutine profile", "heap": "200 \x1f\x8b", "profile?seconds=0.01": "200 \x1f\x8b",
		"cmdline": "404 no such profile", "profile?seconds=NaN": "400 seconds must", "trace?seconds=301": "400 seconds must",
	} {
		if status, body := fetch(t, "127.0.0.1:"+port, "/debug/pprof/"+path); !strings.HasPrefix(fmt.Sprint(status, " ", body), want) {
			t.Errorf("%q: got %d %.80q, want %q", path, status, body, want)
		}
	}
	if status, _ := fetch(t, m.AdminAddr(), "/debug/pprof/heap"); status != http.StatusNotFound {
		t.Errorf("the admin port answers %d for a profile", status)
	}
	if err := newMachine(t, extra).tryStart(t.Context()); err == nil || !strings.Contains(err.Error(), "change pprof.httpPort") {
		t.Errorf("a start on a port in use: %v", err)
	}
}

func TestManualDescribesEveryMetric(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	described, _, _ := strings.Cut(string(manual), "## Apache's metrics that Paddock lacks")
	extra := settings{"admin.serverPort": "0", "admin.serverAddress": "127.0.0.1", "metricsProvider.exportJvmInfo": "false"}
	leader, _ := newEnsemble(t, 2, 0, extra).shipTo(newTestBucket(t)).start().roles()
	leader.dial()
	_, body := fetch(t, leader.AdminAddr(), "/metrics")
	for line := range strings.Lines(body) {
		if words := strings.Fields(line); words[1] == "TYPE" && !strings.Contains(described, "`"+words[2]+"`") {
			t.Errorf("docs/metrics.md lacks %s", words[2])
		}
	}
}
