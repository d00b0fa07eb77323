//go:build interop

package integration

import (
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// ownKeys are Paddock's own, on a server without a bucket.
var ownKeys = regexp.MustCompile(`^(serving|drained|followers|fsync_threshold_exceed_count|high_sequence_counters|client_memory_.*|.*rate_quota.*|` +
	`(compressed|xid64|traced)_conn_count|trace_contexts_received|held_connections_.*|writes_proposed_again)$`)

// keysOf39 are those that Apache 3.8.0 lacks.
var keysOf39 = regexp.MustCompile(`^((snapshot|restore)_(error|rate_limited)_count|(avg|min|max|cnt|sum)_restore_time)$`)

// decoration is what mntr adds to a metric's name: a statistic, and a server's id or a top-level znode.
var decoration = regexp.MustCompile(`^((avg|min|max|cnt|sum|p50|p95|p99|p999)_)?((\d+|zookeeper|metrics)_)?`)

var serverID = regexp.MustCompile(`_\d+_`)

func TestMntrHasApachesKeys(t *testing.T) {
	t.Run("standalone", func(t *testing.T) {
		apache, paddock := rig.NewApache(t, nil).Start(), rig.NewPaddock(t, nil).Start()
		for _, s := range []*rig.Server{apache, paddock} {
			writeForMetrics(t, s)
		}
		compareMntr(t, apache, paddock)
	})
	t.Run("ensemble", func(t *testing.T) {
		var leaders, followers []*rig.Server
		for _, kind := range []rig.Kind{rig.Apache, rig.Paddock} {
			e := rig.NewEnsemble(t, kind, 2, rig.Settings{"zookeeper.leader.ackLoggingFrequency": "1"}) // Or Apache times one in 1,000.
			leader := e.Start(e.Members...)
			writeForMetrics(t, leader.Server)
			leaders, followers = append(leaders, leader.Server), append(followers, e.Except(leader)[0].Server)
		}
		t.Run("leader", func(t *testing.T) { compareMntr(t, leaders[0], leaders[1]) })
		t.Run("follower", func(t *testing.T) { compareMntr(t, followers[0], followers[1]) })
	})
}

func writeForMetrics(t *testing.T, s *rig.Server) {
	t.Helper()
	reply, err := s.Dial().Do(proto.Request{Op: proto.OpCreate, Path: "/metrics", ACL: []acl.Entry{acl.Anyone(acl.All)}})
	if err != nil || reply.Code != proto.OK {
		t.Fatalf("got %v (%v)", reply.Code, err)
	}
}

// mntrTypes returns the type that a collector would give each key.
func mntrTypes(t *testing.T, s *rig.Server) map[string]string {
	t.Helper()
	answer, err := client.FourLetterWord(s.Addr, "mntr")
	if err != nil {
		t.Fatal(err)
	}
	types := map[string]string{}
	for line := range strings.Lines(answer) {
		key, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if !ok || !strings.HasPrefix(key, "zk_") {
			t.Fatalf("%q is not a key and a value", line)
		}
		key = serverID.ReplaceAllString(strings.TrimPrefix(key, "zk_"), "_0_")
		if _, err := strconv.ParseInt(value, 10, 64); err == nil {
			types[key] = "whole"
		} else if _, err := strconv.ParseFloat(value, 64); err == nil {
			types[key] = "fraction"
		} else {
			types[key] = value
		}
	}
	return types
}

func compareMntr(t *testing.T, apache, paddock *rig.Server) {
	manual, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	_, lacking, _ := strings.Cut(string(manual), "## Apache's metrics that Paddock lacks")
	isListed := func(key string) bool {
		return regexp.MustCompile("(?m)^\\|[^|]*`" + decoration.ReplaceAllString(key, "") + "`").MatchString(lacking)
	}
	theirs, ours := mntrTypes(t, apache), mntrTypes(t, paddock)
	for key, want := range theirs {
		switch got, has := ours[key]; {
		case has == isListed(key):
			t.Errorf("Paddock has %s: %v; the manual lists it as lacking: %[2]v", key, has)
		case has && got != want && key != "version":
			t.Errorf("%s is %s, and Apache's is %s", key, got, want)
		}
	}
	for key := range ours {
		isTooNew := apache.ApacheRelease == rig.Apache38 && keysOf39.MatchString(key)
		if _, has := theirs[key]; !has && !ownKeys.MatchString(key) && !isTooNew {
			t.Errorf("Apache has no %s", key)
		}
	}
	t.Logf("Apache has %d keys, and Paddock %d", len(theirs), len(ours))
}

func TestPauseMonitorReportsAStoppedProcess(t *testing.T) {
	s := rig.NewPaddock(t, rig.Settings{
		"jvm.pause.monitor": "true", "jvm.pause.sleep.time.ms": "10", "jvm.pause.info-threshold.ms": "100", "jvm.pause.warn-threshold.ms": "200",
	}).Start()
	testkit.Await(t, "the monitor's first lap", func() error {
		if s.Metric("zk_cnt_jvm_pause_time_ms") == "0" {
			return errors.New("it has made none")
		}
		return nil
	})
	s.Pause()
	time.Sleep(400 * time.Millisecond) // The pause itself.
	s.Resume()
	testkit.Await(t, "a warning", func() error {
		longest, _ := strconv.Atoi(s.Metric("zk_max_jvm_pause_time_ms"))
		if longest < 390 || !regexp.MustCompile(`WARN.*the process stalled`).MatchString(s.Output()) {
			return errors.New("the longest pause is " + strconv.Itoa(longest))
		}
		return nil
	})
}
