package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
)

var errUnsound = errors.New("the bucket has gaps or damage: put the objects back from the bucket's versions or a copy; " +
	"a running shipper repairs what it can every bucket.verifyInterval")

func newBucketVerifyCommand(f *bucketFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [zoo.cfg]",
		Short: "Restore the timeline in memory, and fail on a gap or damage",
		Long: `Restore the newest timeline in memory, from each snapshot to the next.

It checks every object's checksum and the tree's digest, and changes nothing. It
fails on damage, and on a gap inside bucket.retain.`,
		Example: "  paddock bucket verify --config conf/zoo.cfg",
	}
	var number int
	parsedFlag(cmd.Flags(), &number, "timeline", parseTimeline, "verify timeline `n`, not the newest")
	return f.onBucket(cmd, func(ctx context.Context, cfg settings, b *bucket.Bucket) error {
		t, err := timelineToVerify(ctx, b, number)
		if err != nil {
			return err
		}
		v, err := b.Verify(ctx, t, cfg.Retention.Window)
		if err != nil {
			return err
		}
		if err = f.print(cmd, v, func(w io.Writer) error { return printVerification(w, v) }); err == nil && !v.IsSound() {
			return errUnsound
		}
		return err
	})
}

func timelineToVerify(ctx context.Context, b *bucket.Bucket, number int) (bucket.Timeline, error) {
	if number == 0 {
		return b.Latest(ctx)
	}
	t, err := b.FindTimeline(ctx, number)
	if err != nil {
		return t, err
	}
	return t, b.CheckNotExpired(ctx, t)
}

func printVerification(out io.Writer, v bucket.Verification) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Bucket\t%s\nTimeline\t%d\n", v.Bucket, v.Timeline)
	fmt.Fprintf(w, "Verified\t%s, %s\n", english.Plural(v.Objects, "object", ""), humanize.IBytes(uint64(v.Bytes)))
	for _, d := range v.Damage {
		fmt.Fprintf(w, "Damaged\t%s: %s\n", base.PrintableName(d.Key), base.PrintableName(d.Reason))
	}
	for _, gap := range v.Gaps {
		fmt.Fprintf(w, "Gap\tafter %s, until %s\n", gap.After, gap.Until)
	}
	verdict := "can be restored"
	if !v.Complete {
		verdict = "CANNOT be restored"
	}
	fmt.Fprintf(w, "Tip\t%s %s\n", v.Tip, verdict)
	return w.Flush()
}
