package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
)

func newBucketStatusCommand(f *bucketFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [zoo.cfg]",
		Short:   "Show the timeline, its tip and what can be restored",
		Example: "  paddock bucket status --config conf/zoo.cfg --json",
	}
	return f.onBucket(cmd, func(ctx context.Context, _ settings, b *bucket.Bucket) error {
		status, err := b.Status(ctx)
		if err != nil {
			return err
		}
		return f.print(cmd, status, func(w io.Writer) error { return printBucketStatus(w, status) })
	})
}

func printBucketStatus(out io.Writer, s bucket.Status) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	point := func(p bucket.Point) string { return fmt.Sprintf("%s at %s", p.Zxid, base.FormatTime(p.Time)) }
	fmt.Fprintf(w, "Bucket\t%s\n", s.Bucket)
	fmt.Fprintf(w, "Cluster\t%s\n", base.PrintableName(s.Timeline.Cluster))
	fmt.Fprintf(w, "Timeline\t%d (%s, %s)\n", s.Timeline.Timeline, base.PrintableName(string(s.Timeline.Origin)), base.FormatTime(s.Timeline.Created))
	fmt.Fprintf(w, "Tip\t%s\n", point(s.Tip))
	for _, r := range s.Restorable {
		fmt.Fprintf(w, "Restorable\t%s to %s\n", point(r.From), point(r.To))
	}
	if s.Heartbeat.Sealed {
		fmt.Fprintf(w, "Heartbeat\tsealed by a clean stop %s\n", humanize.Time(s.Heartbeat.Written))
	} else {
		fmt.Fprintf(w, "Heartbeat\tcomplete as of %s (%s)\n", base.FormatTime(s.Heartbeat.Time), humanize.Time(s.Heartbeat.Time))
	}
	if owner := s.Heartbeat.Server; len(owner.Addresses) > 0 {
		fmt.Fprintf(w, "Owner\t%s at %s\n", base.PrintableName(owner.Host), base.PrintableName(owner.Addresses[0]))
	}
	if s.Heartbeat.Sync {
		fmt.Fprintln(w, "Durability\tsync: the bucket has every write that was acknowledged")
	}
	fmt.Fprintf(w, "Objects\tsnapshots %d, log segments %d, %s\n", s.Snapshots, s.Segments, humanize.IBytes(uint64(s.Bytes)))
	if !s.Complete {
		fmt.Fprintln(w, "Warning\tobjects are missing, so a restore cannot reach the tip; a running server repairs this within a minute")
	}
	if s.Retired {
		fmt.Fprintln(w, "Retired\tno server restores from here by itself")
	}
	return w.Flush()
}
