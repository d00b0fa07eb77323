//go:build interop

// Package speed measures Paddock against Apache ZooKeeper, and against itself.
// "make bench" runs it. Only a wrong answer fails the run, never a slow one.
package speed

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

var (
	rowsFlag    = flag.String("rows", "", "measure the rows whose names start with one of these `prefixes`, such as piped,start")
	serversFlag = flag.Int("servers", 0, "put the loads on this many servers, 1 or 3, and not on both")
	onlyFlag    = flag.String("only", "", "run only this `program`: paddock or apache")
	window      = flag.Duration("for", 5*time.Second, "how long each load is measured")
	warmUp      = flag.Duration("warmup", 30*time.Second, "how long Apache runs under load before its first row")
	sizeFlag    = flag.Float64("size", 1, "multiply the numbers of znodes, watches and watchers by this")
	runs        = flag.Int("runs", 3, "repeat short measurements this often; starts and failovers three times as often")
	profileDir  = flag.String("profile", "", "write profiles of Paddock to this `folder`")
	extraFlag   = flag.String("set", "", "give Paddock these settings, as `key=value,...`")
)

// BenchmarkSpeed runs one server or ensemble at a time, since all share the cores.
func BenchmarkSpeed(b *testing.B) {
	if err := checkFlags(); err != nil {
		b.Fatal(err)
	}
	rig.PaddockBinary(b) // So that no start waits for a compiler.
	rig.ApacheLauncher(b)
	began := time.Now()
	defer func() {
		results.print(os.Stdout)
		greedyResults.print(os.Stdout)
		fmt.Printf("\nThis took %s.\n", time.Since(began).Round(time.Second))
	}()

	for _, servers := range wantedSizes() {
		for _, s := range suites {
			if anyWanted(s.loads) {
				inTurn(b, fmt.Sprint(s.name, "-", servers), func(b *testing.B, kind rig.Kind) { s.measure(b, kind, servers) })
			}
		}
		measureWays(b, servers)
	}
	if wanted("start") {
		inTurn(b, "start", measureStart)
	}
	if wanted("failover") {
		inTurn(b, "failover", measureFailover)
	}
	if wanted("maintenance-restart") {
		inTurn(b, "maintenance-restart", measureRollingRestart)
	}
	if wanted("tree") {
		inTurn(b, "tree", measureTree)
	} else if wanted("restore") && runsKind(rig.Apache) { // Its restart is the baseline.
		step(b, "tree/Apache", func(b *testing.B) { measureTree(b, rig.Apache) })
	}
	for _, alone := range paddockRows() {
		if wanted(alone.row) && runsKind(rig.Paddock) {
			step(b, alone.row, alone.measure)
		}
	}
	for _, servers := range wantedSizes() {
		measureGreedy(b, servers)
	}
}

// paddockRow is a measurement in which Apache has no part.
type paddockRow struct {
	row     string
	measure func(*testing.B)
}

func paddockRows() []paddockRow {
	rows := []paddockRow{
		{"restore", measureRestore}, {"shipping", measureShipping}, {"snapshot", measureSnapshot},
		{"sync-latency", measureSyncLatency}, {"sync-writes", measureSyncWrites}, {"sync-wipe", measureSyncWipe},
		{"memory-churn", measureChurn}, {"memory-emptied", measureEmptied}, {"memory-large", measureLargeValues}, {"huge", measureHuge},
		{"crowd", measureCrowd}, {"bucket-lag", measureBucketLag}, {"bucket-reads", measureBucketReads},
		{"replica-lag", measureReplicaLag}, {"replica-reads", measureReplicaReads},
		{"maintenance-handover", measureHandOver}, {"maintenance-kill", measureLostLeader},
	}
	for _, c := range scaleCases {
		rows = append(rows, paddockRow{c.row, c.measure})
	}
	return append(rows, commandRows()...)
}

func checkFlags() error {
	names := []string{"start", "failover", "maintenance-restart", "tree"}
	all := slices.Clone(suites)
	for _, w := range ways {
		all = append(all, w.suite())
	}
	for _, s := range all {
		for _, l := range s.loads {
			names = append(names, l.row)
		}
	}
	for _, alone := range paddockRows() {
		names = append(names, alone.row)
	}
	for _, row := range slices.Concat(greedySeries...) {
		names = append(names, row.name())
	}
	for prefix := range strings.SplitSeq(*rowsFlag, ",") {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
			return fmt.Errorf("no row starts with %q; the rows are %s", prefix, strings.Join(names, ", "))
		}
	}
	switch {
	case !runsKind(rig.Apache) && !runsKind(rig.Paddock):
		return errors.New("ONLY must be paddock or apache")
	case !slices.Contains([]int{0, 1, 3}, *serversFlag):
		return errors.New("SERVERS must be 1 or 3")
	case *window <= 0 || *sizeFlag <= 0 || *runs <= 0:
		return errors.New("FOR, SIZE and RUNS must be positive")
	}
	return nil
}

func wanted(row string) bool {
	return slices.ContainsFunc(strings.Split(*rowsFlag, ","), func(prefix string) bool { return strings.HasPrefix(row, prefix) })
}

func wantedSizes() []int {
	return slices.DeleteFunc([]int{1, 3}, func(servers int) bool { return *serversFlag != 0 && *serversFlag != servers })
}

func runsKind(kind rig.Kind) bool {
	return *onlyFlag == "" || strings.EqualFold(*onlyFlag, string(kind))
}

func sized(full int) int { return max(1, int(float64(full)**sizeFlag)) }

func inTurn(b *testing.B, name string, measure func(*testing.B, rig.Kind)) {
	for _, kind := range []rig.Kind{rig.Apache, rig.Paddock} {
		if runsKind(kind) {
			step(b, name+"/"+string(kind), func(b *testing.B) { measure(b, kind) })
		}
	}
}

// step ends the servers that measure starts, and removes their files. Later steps run even if it fails.
func step(b *testing.B, name string, measure func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		measure(b)
		b.ReportMetric(0, "ns/op")
	})
}

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper() // It is too slow for the loops that are timed.
		b.Fatal(err)
	}
}
