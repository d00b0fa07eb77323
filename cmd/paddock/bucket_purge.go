package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
)

type purgeResult struct {
	bucket.PurgePlan
	DryRun bool `json:"dryRun"`
}

func newBucketPurgeCommand(f *bucketFlags) *cobra.Command {
	var result purgeResult
	cmd := &cobra.Command{
		Use:   "purge [zoo.cfg]",
		Short: "Delete what retention does not keep, and say why",
		Long: `Delete what retention does not keep, and say why.

The shipper does this by itself. The policy is that of the settings given here:
bucket.retain, bucket.retainDaily, bucket.retainWeekly and
autopurge.snapRetainCount. So give the servers' own zoo.cfg.`,
		Example: "  paddock bucket purge --config conf/zoo.cfg -Dbucket.retain=3d --dry-run",
	}
	cmd.Flags().BoolVar(&result.DryRun, "dry-run", false, "delete nothing")
	return f.onBucket(cmd, func(ctx context.Context, cfg settings, b *bucket.Bucket) (err error) {
		purge := b.Purge
		if result.DryRun {
			purge = b.PlanPurge
		} else if err := cfg.checkRetentionIsKnown(); err != nil {
			return err
		}
		if result.PurgePlan, err = purge(ctx, bucket.RetentionPolicy(&cfg.Config)); err != nil {
			return err
		}
		return f.print(cmd, result, result.print)
	})
}

// checkRetentionIsKnown keeps the defaults from deleting what the servers' own policy keeps.
func (s settings) checkRetentionIsKnown() error {
	if !s.isBare || s.usesDefaultBucket {
		return nil
	}
	for _, key := range []string{"bucket.retain", "bucket.retainDaily", "bucket.retainWeekly"} {
		if _, isSet := s.merged[key]; !isSet {
			return fmt.Errorf("%s is not set, and its default may keep less than the servers do; give their zoo.cfg with --config, "+
				"or set bucket.retain, bucket.retainDaily and bucket.retainWeekly with -D; nothing was deleted", key)
		}
	}
	return nil
}

func (r purgeResult) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, d := range r.Deletions {
		fmt.Fprintf(w, "%s\t%s\t%s\n", base.PrintableName(d.Key), humanize.IBytes(uint64(d.Bytes)), base.PrintableName(d.Reason))
	}
	verb := "Deleted"
	if r.DryRun {
		verb = "Would delete"
	}
	fmt.Fprintf(w, "%s %s, %s, from %s. The window starts at %s.\n", verb, english.Plural(len(r.Deletions), "object", ""),
		humanize.IBytes(uint64(r.Bytes)), r.Bucket, base.FormatTime(r.WindowStart))
	return w.Flush()
}
