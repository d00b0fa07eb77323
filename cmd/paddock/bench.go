package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/cli/bench"
)

type benchFlags struct {
	bench.Config
	warmUp, duration time.Duration
	asJSON           bool
}

func newBenchCommand() *cobra.Command {
	f := &benchFlags{Config: bench.Config{Servers: []string{"127.0.0.1:2181"}, Parent: "/"}}
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the speed of any ZooKeeper server",
		Long: `Measure the speed of any ZooKeeper server.

It creates znodes of its own, sends getData and setData for random ones, and
deletes them again, also after Ctrl-C. Without --rate it sends as fast as the
servers answer, which slows their other clients.`,
		Example: `  paddock bench --writes 100
  paddock bench --server zk1,zk2,zk3 --rate 20000 --duration 1m --json
  paddock bench --connections 1 --in-flight 1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	parsedFlag(flags, &f.Servers, "server", cli.ParseAddrs, "spread the connections over `host:port,...` (default 127.0.0.1:2181)")
	parsedFlag(flags, &f.Parent, "parent", cli.ParsePath, "work in a new znode under this `path` (default /)")
	flags.IntVar(&f.Connections, "connections", 16, "connections in all")
	flags.IntVar(&f.InFlight, "in-flight", 64, "most unanswered requests on each connection")
	flags.IntVar(&f.WritePercent, "writes", 10, "`percent` of the requests that are writes")
	flags.IntVar(&f.Znodes, "znodes", 1000, "znodes to choose from")
	flags.IntVar(&f.ValueSize, "value-size", 100, "`bytes` in each value")
	flags.IntVar(&f.Rate, "rate", 0, "send this many requests a second, and count latency from when each was due")
	flags.DurationVar(&f.warmUp, "warm-up", 2*time.Second, "run this long before measuring")
	flags.DurationVar(&f.duration, "duration", 10*time.Second, "measure this long")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	return cmd
}

func (f *benchFlags) check() error {
	for _, flag := range []struct {
		name               string
		value, least, most int
	}{
		{"connections", f.Connections, 1, bench.MaxConnections},
		{"in-flight", f.InFlight, 1, bench.MaxInFlight},
		{"writes", f.WritePercent, 0, 100},
		{"znodes", f.Znodes, 1, bench.MaxZnodes},
		{"value-size", f.ValueSize, 0, bench.MaxValueSize},
		{"rate", f.Rate, 0, bench.MaxRate},
	} {
		if flag.value < flag.least || flag.value > flag.most {
			return fmt.Errorf("--%s is %d, and must be from %d to %d", flag.name, flag.value, flag.least, flag.most)
		}
	}
	switch {
	case f.Rate > 0 && f.Rate < f.Connections:
		return fmt.Errorf("--rate %d leaves sessions idle, and they may expire; add --connections %[1]d", f.Rate)
	case f.duration <= 0:
		return errors.New("--duration must be positive; write it like 30s")
	case f.warmUp < 0:
		return errors.New("--warm-up must not be negative; write it like 5s")
	}
	return nil
}

func (f *benchFlags) run(cmd *cobra.Command) error {
	if err := f.check(); err != nil {
		return err
	}
	ctx, progress := cmd.Context(), cmd.ErrOrStderr()
	load, err := bench.Start(ctx, f.Config)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "Working in %s\n", load.Root())
	warmUp := watchLoad(ctx, load, "warming up", f.warmUp, progress)
	measured := watchLoad(ctx, load, "measuring", f.duration, progress)
	if err := load.Stop(); err != nil {
		return err
	}
	if measured.Elapsed == 0 {
		return errors.New("stopped before anything was measured")
	}
	if err := f.print(cmd.OutOrStdout(), measured); err != nil {
		return err
	}
	warmUp.Add(measured)
	if warmUp.Refused() > 0 {
		return fmt.Errorf("the servers refused requests: %s", describeRefusals(warmUp))
	}
	if measured.Succeeded() == 0 {
		return errors.New("no request was answered in that time; give a longer --duration")
	}
	return nil
}

// watchLoad returns what load does in the given time, and prints a line about each second.
func watchLoad(ctx context.Context, load *bench.Load, phase string, length time.Duration, progress io.Writer) *bench.Sample {
	total := bench.NewSample()
	for total.Elapsed < length && ctx.Err() == nil {
		select {
		case <-time.After(min(time.Second-total.Elapsed%time.Second, length-total.Elapsed)):
		case <-ctx.Done():
		case <-load.Failed():
			return total
		}
		s := load.Take()
		total.Add(s)
		fmt.Fprintf(progress, "%-10s %4.0f s %11s/s   median %s   p99 %s   errors %d\n", phase, total.Elapsed.Seconds(),
			humanize.Comma(int64(s.PerSecond())), formatMs(s.Latency(50)), formatMs(s.Latency(99)), s.Refused())
	}
	return total
}

func (f *benchFlags) print(out io.Writer, s *bench.Sample) error {
	if f.asJSON {
		return f.printJSON(out, s)
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Requests\t%s in %.1f s\n", humanize.Comma(s.Succeeded()), s.Elapsed.Seconds())
	fmt.Fprintf(w, "Rate\t%s/s\n", humanize.Comma(int64(s.PerSecond())))
	for _, p := range percentiles {
		fmt.Fprintf(w, "Latency, %s\t%s\n", p.name, formatMs(s.Latency(p.rank)))
	}
	fmt.Fprintf(w, "Errors\t%d\n", s.Refused())
	return w.Flush()
}

var percentiles = []struct {
	name string
	rank float64
}{{"p50", 50}, {"p90", 90}, {"p99", 99}, {"p999", 99.9}, {"max", 100}}

func (f *benchFlags) printJSON(out io.Writer, s *bench.Sample) error {
	report := struct {
		Load         bench.Config       `json:"load"`
		Seconds      float64            `json:"seconds"`
		Requests     int64              `json:"requests"`
		PerSecond    float64            `json:"perSecond"`
		LatencyMs    map[string]float64 `json:"latencyMs"`
		Errors       int64              `json:"errors"`
		ErrorsByCode map[string]int64   `json:"errorsByCode"`
	}{f.Config, s.Elapsed.Seconds(), s.Succeeded(), s.PerSecond(), map[string]float64{}, s.Refused(), map[string]int64{}}
	for _, p := range percentiles {
		report.LatencyMs[p.name] = float64(s.Latency(p.rank)) / float64(time.Millisecond)
	}
	for code, count := range s.Refusals {
		report.ErrorsByCode[code.String()] = count
	}
	return printJSON(out, report)
}

func formatMs(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1000) }

func describeRefusals(s *bench.Sample) string {
	var counts []string
	for _, code := range slices.Sorted(maps.Keys(s.Refusals)) {
		counts = append(counts, fmt.Sprintf("%d with %v", s.Refusals[code], code))
	}
	return strings.Join(counts, ", ")
}
