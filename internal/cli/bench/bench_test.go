package bench_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

func serve(t *testing.T, settings map[string]string) (*server.Server, *client.Conn) {
	t.Helper()
	addr := fmt.Sprint("127.0.0.1:", testkit.ReservePort(t)) // A load dials it again after the server has gone.
	s, err := server.Start(t.Context(), server.Config{Addr: addr, DataDir: t.TempDir(), Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	conn, err := client.Dial(t.Context(), s.Addr(), proto.ConnectRequest{TimeoutMs: 60_000})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return s, conn
}

func smallLoad(addr string) bench.Config {
	return bench.Config{Servers: []string{addr}, Parent: "/", Connections: 3, InFlight: 5, Znodes: 4, ValueSize: 100, WritePercent: 50}
}

func start(t *testing.T, cfg bench.Config) *bench.Load {
	t.Helper()
	load, err := bench.Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return load
}

func collect(t *testing.T, load *bench.Load, enough func(*bench.Sample) bool) *bench.Sample {
	t.Helper()
	total := bench.NewSample()
	testkit.Await(t, "enough replies", func() error {
		if total.Add(load.Take()); !enough(total) {
			return fmt.Errorf("%d succeeded, and %d were refused", total.Succeeded(), total.Refused())
		}
		return nil
	})
	return total
}

func stop(t *testing.T, load *bench.Load) {
	t.Helper()
	if err := load.Stop(); err != nil {
		t.Fatal(err)
	}
}

func do(t *testing.T, conn *client.Conn, req proto.Request) client.Reply {
	t.Helper()
	reply, err := conn.Do(req)
	if err != nil || reply.Code != proto.OK {
		t.Fatalf("%+v: %v, %v", req, reply.Code, err)
	}
	return reply
}

func wantNothingLeft(t *testing.T, conn *client.Conn) {
	t.Helper()
	if names := do(t, conn, proto.Request{Op: proto.OpGetChildren, Path: "/"}).Children; !slices.Equal(names, []string{"zookeeper"}) {
		t.Errorf("the root holds %q", names)
	}
}

func TestCountsEachWriteThatTheServerMade(t *testing.T) {
	for _, rate := range []int{0, 20_000} {
		t.Run(fmt.Sprint("rate ", rate), func(t *testing.T) {
			s, conn := serve(t, nil)
			cfg := smallLoad(s.Addr())
			cfg.WritePercent, cfg.Rate = 100, rate
			lastZxid := func() int64 { return do(t, conn, proto.Request{Op: proto.OpExists, Path: "/"}).Zxid }
			before := lastZxid()
			load := start(t, cfg)
			total := collect(t, load, func(s *bench.Sample) bool { return s.Succeeded() >= 200 })
			nodes, err := conn.Walk(load.Root())
			if err != nil {
				t.Fatal(err)
			}
			stop(t, load)
			total.Add(load.Take())

			// Each znode and each session is made and ended. Two sessions do that for the znodes.
			setUpWrites := int64(2 * (cfg.Znodes + 1 + cfg.Connections + 2))
			if writes := lastZxid() - before - setUpWrites; total.Succeeded() != writes {
				t.Errorf("counted %d writes, and the server made %d", total.Succeeded(), writes)
			}
			if due := float64(rate) * total.Elapsed.Seconds(); rate > 0 && float64(total.Succeeded()) > due {
				t.Errorf("sent %d requests when %.0f were due", total.Succeeded(), due)
			}
			delete(nodes, load.Root())
			values := map[string]bool{}
			for path, node := range nodes {
				values[string(node.Data)] = true
				if node.Stat.Version == 0 || !regexp.MustCompile(`^[0-9a-f]{100}$`).Match(node.Data) {
					t.Errorf("%s holds %q at version %d", path, node.Data, node.Stat.Version)
				}
			}
			if len(values) != cfg.Znodes {
				t.Errorf("the values are %q", slices.Collect(maps.Keys(values)))
			}
			wantNothingLeft(t, conn)
		})
	}
}

func TestLargeValuesFlowBothWays(t *testing.T) {
	s, _ := serve(t, nil)
	cfg := smallLoad(s.Addr())
	cfg.Connections, cfg.InFlight, cfg.Znodes, cfg.ValueSize = 1, 32, 1, 1_000_000
	load := start(t, cfg)
	collect(t, load, func(s *bench.Sample) bool { return s.Succeeded() > 0 })
	stop(t, load)
}

func TestRefusalsAreCountedApart(t *testing.T) {
	s, conn := serve(t, nil)
	cfg := smallLoad(s.Addr())
	cfg.Znodes, cfg.Connections = 1, 1
	load := start(t, cfg)
	do(t, conn, proto.Request{Op: proto.OpDelete, Path: load.Root() + "/00000000", Version: proto.AnyVersion})
	collect(t, load, func(s *bench.Sample) bool { return s.Refused() > 0 })
	later := collect(t, load, func(s *bench.Sample) bool { return s.Refused() > 10 })
	stop(t, load)
	if later.Succeeded() != 0 || later.Refusals[proto.NoNode] != later.Refused() {
		t.Errorf("%d succeeded, and the refusals are %v", later.Succeeded(), later.Refusals)
	}
	wantNothingLeft(t, conn)
}

func TestFixedRateCountsLatencyFromWhenARequestWasDue(t *testing.T) {
	s, _ := serve(t, nil)
	cfg := smallLoad(s.Addr())
	cfg.Connections, cfg.InFlight, cfg.Rate = 1, 1, bench.MaxRate // No server keeps up.
	load := start(t, cfg)
	started := time.Now()
	total := collect(t, load, func(s *bench.Sample) bool { return s.Succeeded() > 20 })
	waited := time.Since(started)
	total.Add(load.Take())
	total.Add(collect(t, load, func(s *bench.Sample) bool { return s.Succeeded() > 0 })) // It may have arrived before the wait ended.
	later := collect(t, load, func(s *bench.Sample) bool { return s.Succeeded() > 0 })
	stop(t, load)
	lastDue := time.Duration(total.Succeeded()+later.Succeeded()) * time.Second / bench.MaxRate
	if median, backlog := later.Latency(50), waited-lastDue; median < backlog {
		t.Errorf("a latency of %s hides a backlog of %s", median, backlog)
	}
}

func TestLostServerFailsTheLoad(t *testing.T) {
	for _, rate := range []int{0, 1000} {
		s, _ := serve(t, nil)
		cfg := smallLoad(s.Addr())
		cfg.Rate = rate
		load := start(t, cfg)
		s.Close()
		<-load.Failed()
		if err := load.Stop(); err == nil || !strings.Contains(err.Error(), "lost a connection") || !strings.Contains(err.Error(), load.Root()+" is left behind") {
			t.Errorf("at the rate %d: %v", rate, err)
		}
	}
}

func TestFailedStartNamesTheCauseAndLeavesNothing(t *testing.T) {
	s, conn := serve(t, map[string]string{"jute.maxbuffer": "2000"})
	for remedy, change := range map[string]func(*bench.Config){
		"choose a parent that exists": func(c *bench.Config) { c.Parent = "/missing" },
		"jute.maxbuffer":              func(c *bench.Config) { c.ValueSize = 3000 },
	} {
		cfg := smallLoad(s.Addr())
		change(&cfg)
		if _, err := bench.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("want %q in: %v", remedy, err)
		}
		wantNothingLeft(t, conn)
	}
}

func TestAMultiThatFailsEndsAScript(t *testing.T) {
	const multiHeaderSize = 9
	s, conn := serve(t, nil)
	session, err := client.Dial(t.Context(), s.Addr(), proto.ConnectRequest{TimeoutMs: 60_000})
	if err != nil {
		t.Fatal(err)
	}
	check := proto.Request{Op: proto.OpMulti, Parts: []proto.Request{{Op: proto.OpCheck, Path: "/", Version: 0}}}
	load := bench.Run([]*client.Conn{session}, []bench.Script{func(b []byte) ([]byte, bench.Expected) {
		return check.AppendFrame(b), bench.Expected{BodySize: 2 * multiHeaderSize}
	}}, 4)
	collect(t, load, func(s *bench.Sample) bool { return s.Succeeded() > 10 })
	do(t, conn, proto.Request{Op: proto.OpSetData, Path: "/", Version: proto.AnyVersion})
	<-load.Failed()
	if err := load.Stop(); err == nil || !strings.Contains(err.Error(), "of 38 bytes, and got 42") {
		t.Errorf("got %v", err)
	}
}

func TestPipeStopsAtARefusal(t *testing.T) {
	_, conn := serve(t, nil)
	paths := []string{"/", "/zookeeper", "/missing", "/"}
	err := bench.Pipe(conn, len(paths), 2, func(i int) proto.Request { return proto.Request{Op: proto.OpGetData, Path: paths[i]} })
	if want := "/missing: the server answered NoNode"; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}
