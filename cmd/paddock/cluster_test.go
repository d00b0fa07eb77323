package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestClusterOutlivesItsLeaderAndItsDisks(t *testing.T) {
	t.Parallel()
	sh, port := newShell(t), testkit.ReservePorts(t, clusterPorts)
	typed, keys, err := os.Pipe()
	must(t, err)
	defer typed.Close()
	defer keys.Close()
	sh.stdin, sh.env = typed, []string{"PADDOCK_BUCKET_URL=file://" + sh.path("absent")}
	cluster := sh.start("cluster", "--port", strconv.Itoa(port), "-Dbucket.heartbeat=50ms", "-Dbucket.shipInterval=5ms", "-DsyncLimit=100", "-DinitLimit=100")
	sh.stdin, sh.env = nil, nil
	prompts := 0
	order := func(line string) {
		t.Helper()
		_, err := keys.WriteString(line)
		must(t, err)
		prompts++
		testkit.Await(t, line, func() error {
			if strings.Count(cluster.stdout(), "cluster> ") < prompts {
				return fmt.Errorf("it says:\n%s%s", cluster.stdout(), cluster.stderr())
			}
			return nil
		})
	}
	addr := fmt.Sprint("127.0.0.1:", port)
	order("")
	wantText(t, sh.fails("cluster", "--port", strconv.Itoa(port)), "a cluster is running")
	wantText(t, sh.succeeds("status", "--timeout=90s", addr+"/chroot"), fmt.Sprint("127.0.0.1:", port+2), "leader", "follower")
	sh.succeeds("shell", "--timeout=90s", "-s", addr, "create", "/kept", "data")
	wantText(t, sh.succeeds("shell", "--timeout=90s", "-s", addr, "config", "-c"), "0 "+addr+",")
	sh.succeeds("bucket", "flush", "paddock-cluster/zoo.cfg")
	wantText(t, sh.succeeds("health", "--timeout=90s", "paddock-cluster/zoo.cfg"), "ready")
	wantText(t, sh.succeeds("config", "check", "paddock-cluster/peer-2.cfg"), "myid=2", "dataDir="+sh.path("paddock-cluster/peer-2"))

	order("kill leader\n")
	testkit.Await(t, "a new leader", func() error {
		status, roles := sh.start("status", "--timeout=90s", "--json", "paddock-cluster/zoo.cfg"), map[string]int{}
		status.wantExit(1)
		var report health.Report
		must(t, json.Unmarshal([]byte(status.stdout()), &report))
		for _, m := range report.Members {
			roles[m.Role]++
		}
		if fmt.Sprint(roles) != "map[down:1 follower:1 leader:1]" || report.Bucket == nil || report.Bucket.Lag == nil {
			return fmt.Errorf("status says %s", status.stdout())
		}
		return nil
	})

	order("wipe all\n")
	wantText(t, sh.succeeds("shell", "--timeout=90s", "-s", addr, "get", "/kept"), "data")
	cluster.stop(syscall.SIGTERM, 0)
	wantText(t, sh.fails("health", "--live", addr), "refused")

	sizes := strings.Fields(sh.succeeds("inspect", "--config", "paddock-cluster/zoo.cfg")) // A column's width varies with the terms.
	wantText(t, strings.Join(sizes, " "), "63 B 1 /kept")
	objects, err := filepath.Glob(sh.path("paddock-cluster/bucket/2/snapshots/*"))
	must(t, err)
	wantText(t, sh.succeeds("inspect", objects[0], "--json"), `"path": "/kept"`)
}

func TestClusterLeavesOthersFilesAlone(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("zoo.cfg", "mine")
	wantText(t, sh.fails("cluster", "--dir", ".", "--port", "0"), "holds other files")
}
