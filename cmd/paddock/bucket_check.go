package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
)

// checkReport is what "bucket check" prints.
type checkReport struct {
	bucket.StoreCheck
	PutMs  float64  `json:"putMs"`
	Advice []string `json:"advice"`
	// Async and Sync are absent if the store does not allow them.
	Async *durabilityReport `json:"async,omitempty"`
	Sync  *durabilityReport `json:"sync,omitempty"`
}

// durabilityReport is what one value of bucket.durability would give on the store.
type durabilityReport struct {
	AddedMs float64 `json:"addedMs"` // To a write's latency.
	LostMs  float64 `json:"lostMs"`  // Of writes, with every disk.
	monthlyCost
	Replica monthlyCost `json:"replica"` // Of each.
}

type monthlyCost struct {
	IdleDollars float64 `json:"idleDollars"`
	BusyDollars float64 `json:"busyDollars"`
}

func newBucketCheckCommand(f *bucketFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [zoo.cfg]",
		Short: "Try all that Paddock needs of the store, and say what each durability would cost",
		Long: `Try all that Paddock needs of the store, in under ten seconds.

It writes a few objects under probes/ and deletes them, so it is safe beside
running servers. It fails if a server could not rely on the store.`,
		Example: "  paddock bucket check --config conf/zoo.cfg",
	}
	return f.onBucket(cmd, func(ctx context.Context, cfg settings, b *bucket.Bucket) error {
		if err := cfg.makeDefaultBucket(); err != nil {
			return err
		}
		check := b.CheckStore(ctx)
		report := checkReport{StoreCheck: check, PutMs: inMilliseconds(check.PutLatency), Advice: append([]string{}, b.Advice()...)}
		if !check.HasFailed() {
			report.Async = estimate(cfg.Config, false, 0, cfg.Bucket.ShipInterval+check.PutLatency)
		}
		if check.AllowsSync {
			report.Sync = estimate(cfg.Config, true, check.PutLatency, 0)
		}
		switch err := f.print(cmd, report, report.print); {
		case err != nil:
			return err
		case check.HasFailed():
			return errors.New("a server could not rely on this store; change what failed, and check again")
		case cfg.Bucket.Sync && !check.AllowsSync:
			return errors.New("this store does not allow bucket.durability=sync; set it to async, or use another store")
		}
		return nil
	})
}

func estimate(cfg config.Config, isSync bool, added, lost time.Duration) *durabilityReport {
	cfg.Bucket.Sync = isSync
	return &durabilityReport{
		inMilliseconds(added), inMilliseconds(lost), inCents(bucket.MonthlyCost(&cfg)), inCents(bucket.MonthlyReplicaCost(&cfg)),
	}
}

func inCents(idle, busy float64) monthlyCost {
	return monthlyCost{math.Round(100*idle) / 100, math.Round(100*busy) / 100}
}

func inMilliseconds(d time.Duration) float64 {
	return float64(d.Round(100*time.Microsecond)) / float64(time.Millisecond)
}

func (r checkReport) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Bucket\t%s\n", r.Bucket)
	for _, f := range r.Findings {
		if fmt.Fprintf(w, "%s\t%s", f.Verdict, f.Name); f.Detail != "" {
			fmt.Fprint(w, ": ", base.PrintableName(f.Detail))
		}
		fmt.Fprintln(w)
	}
	for _, advice := range r.Advice {
		fmt.Fprintf(w, "Advice\t%s\n", advice)
	}
	if r.Async != nil {
		fmt.Fprintf(w, "PUT\t%g ms, the median from this machine\n", r.PutMs)
		fmt.Fprintf(w, "async\ta write waits for no upload, and a loss of every disk loses up to %g ms of writes; %s\n", r.Async.LostMs, r.Async.cost())
	}
	if r.Sync != nil {
		fmt.Fprintf(w, "sync\ta write takes about %g ms more, and a loss of every disk loses nothing; %s\n", r.Sync.AddedMs, r.Sync.cost())
	}
	if r.Async != nil {
		fmt.Fprintln(w, "\tCosts are those of the requests, with these settings, at the prices of S3 Standard.")
	}
	return w.Flush()
}

func (d durabilityReport) cost() string {
	return fmt.Sprintf("$%.2f a month idle, $%.2f under constant writes\n\teach replica adds $%.2f or $%.2f",
		d.IdleDollars, d.BusyDollars, d.Replica.IdleDollars, d.Replica.BusyDollars)
}
