package main

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestBenchReportsAndCleansUpAfterCtrlC(t *testing.T) {
	s := newShell(t)
	server := s.serve()
	bench := s.start("bench", "--server", server.addr(), "--rate", "200", "--warm-up", "0", "--duration", "1h", "--json")
	bench.awaitLog(`measuring +\d+ s +[1-9][\d,]*/s +median [\d.]+ ms`)
	bench.stop(os.Interrupt, 0)

	var report struct {
		Load               struct{ Rate int }
		Requests, Errors   int
		Seconds, PerSecond float64
		LatencyMs          struct{ P50, P99, Max float64 }
	}
	if err := json.Unmarshal([]byte(bench.stdout()), &report); err != nil {
		t.Fatal(err)
	}
	latency := report.LatencyMs
	if report.Load.Rate != 200 || report.Requests == 0 || report.Errors != 0 || report.Seconds < 1 || report.PerSecond > 200 ||
		latency.P50 <= 0 || latency.P99 < latency.P50 || latency.Max < latency.P99 {
		t.Errorf("the report is %s", bench.stdout())
	}
	if names := server.do(proto.Request{Op: proto.OpGetChildren, Path: "/"}).Children; !slices.Equal(names, []string{"zookeeper"}) {
		t.Errorf("the root holds %q", names)
	}
}

func TestBenchRefusesBadFlagsBeforeItConnects(t *testing.T) {
	s := newShell(t)
	server := s.serve()
	for flag, message := range map[string]string{
		"--writes=101":  "--writes is 101, and must be from 0 to 100",
		"--in-flight=0": "--in-flight is 0, and must be from 1 to",
		"--rate=3":      "add --connections 3",
		"--duration=0":  "--duration must be positive",
	} {
		wantText(t, s.fails("bench", "--server", server.addr(), flag), message)
	}
}
