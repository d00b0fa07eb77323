//go:build interop

package chdb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// TestExtensionsSaveRequests runs the same queries against Apache and Paddock. With -v it prints what each took.
func TestExtensionsSaveRequests(t *testing.T) {
	const files = 100
	store := rig.StartMinIO(t)
	in := &inbox{store: store, bucket: store.NewBucket(t)}
	for range files {
		check(t, in.addFile(t.Context()))
	}
	readQueue := func(mode string) func(c *clickHouse) {
		return func(c *clickHouse) {
			c.createQueue(in, mode, "commit_on_select = 1, processing_threads_num = 1")
			c.query("SET stream_like_engine_allow_direct_select = 1")
			c.expect(fmt.Sprint(files*rowsPerFile, " ", files*rowsPerFile), "SELECT count(), uniqExact(n) FROM %s_queue", mode)
			c.expect("0", "SELECT count() FROM %s_queue", mode)
		}
	}
	run := func(want, sql string) func(c *clickHouse) { return func(c *clickHouse) { c.expect(want, "%s", sql) } }

	noPings := rig.Settings{"minSessionTimeout": "600000", "maxSessionTimeout": "600000"}
	apache, paddock := rig.NewApache(t, noPings).Start(), rig.NewPaddock(t, noPings).Start()
	clients := map[*rig.Server]*clickHouse{}
	for _, s := range []*rig.Server{apache, paddock} {
		clients[s] = startClickHouse(t, "a", []string{s.Addr}, options{})
		clients[s].query("SELECT generateSerialID('connect')")
	}
	for _, step := range []struct {
		name, extensions string // It must use those, and so save requests.
		do               func(c *clickHouse)
	}{
		{"generateSerialID, a new series", "", run("0", "SELECT generateSerialID('ids')")},
		{"generateSerialID, 100 rows", "", run("100", "SELECT max(generateSerialID('ids')) FROM numbers(100)")},
		{"KeeperMap, CREATE", "", run("", "CREATE TABLE map (k UInt64, v UInt64) ENGINE = KeeperMap('/map') PRIMARY KEY k")},
		{"KeeperMap, INSERT of 1,000 keys", "multiRead", run("", "INSERT INTO map SELECT number, 2 FROM numbers(1000)")},
		{"KeeperMap, SELECT of 1,000 keys", "multiRead", run("2000", "SELECT sum(v) FROM map")},
		{"KeeperMap, SELECT with missing keys", "multiRead", run("4", "SELECT sum(v) FROM map WHERE k IN (1, 5000, 2, 6000)")},
		{"KeeperMap, DROP", "", run("", "DROP TABLE map SYNC")},
		{"S3Queue, ordered, 100 files", "multiRead checkNotExists", readQueue("ordered")},
		{"S3Queue, unordered, 100 files", "multiRead checkNotExists", readQueue("unordered")},
		{"S3Queue, unordered, DROP", "removeRecursive", run("", "DROP TABLE unordered_queue SYNC")},
		{"ReplicatedMergeTree, CREATE", "", run("", "CREATE TABLE tree (k UInt64) ENGINE = ReplicatedMergeTree('/tree', '{replica}') ORDER BY k")},
		{"ReplicatedMergeTree, DROP", "removeRecursive", run("", "DROP TABLE tree SYNC")},
	} {
		took := map[*rig.Server]counts{}
		for s, c := range clients {
			took[s] = counts{}.add(t, s, -1)
			step.do(c)
			took[s].add(t, s, 1)["packets_received"]-- // That is mntr itself.
		}
		without, with := took[apache]["packets_received"], took[paddock]["packets_received"]
		t.Logf("%-40s %5d requests to Apache, %5d to Paddock, with %s", step.name, without, with, took[paddock].extensions())
		took[paddock].expectExtensions(t, step.extensions)
		if step.extensions != "" && with >= without {
			t.Errorf("%s saved no request", step.name)
		}
	}
	for s := range clients {
		for _, path := range []string{"/maps/map", "/queues/unordered", "/tree"} {
			if reply, err := s.Dial().Do(proto.Request{Op: proto.OpExists, Path: path}); err != nil || reply.Code != proto.NoNode {
				t.Errorf("%s outlives its table (%v)", path, err)
			}
		}
	}
}

const extensionCalls = "_extension_calls"

func (c counts) extensions() string {
	used := counts{}
	for name, n := range c {
		if name, isExtension := strings.CutSuffix(name, extensionCalls); isExtension && n > 0 {
			used[name] = n
		}
	}
	return strings.TrimPrefix(fmt.Sprint(used), "map")
}

func (c counts) expectExtensions(t *testing.T, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		if c[name+extensionCalls] == 0 {
			t.Errorf("ClickHouse did not use %s, but only %s", name, c.extensions())
		}
	}
}
