package main

import (
	"bufio"
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
)

type logCommand struct {
	from     sources
	dataDir  string
	timeline int
	listing  txlog.Listing
}

func newLogCommand() *cobra.Command {
	var c logCommand
	cmd := &cobra.Command{
		Use:   "log [zoo.cfg]",
		Short: "List transactions from the bucket or a data directory",
		Long: `List transactions, oldest first, to find the one to undo.

It reads every timeline in the bucket or, if no bucket is set, the server's own
logs. It changes nothing, and is safe beside a running server. A transaction is
listed whole if it matches every filter. Ranges include both ends.`,
		Example: `  paddock log --config zoo.cfg --path /app --type delete --from-time "2h ago"
  paddock log --data-dir /var/lib/zookeeper --session 0x100000a2f3e0001 --json`,
		Args: c.from.takeFile,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := bufio.NewWriter(cmd.OutOrStdout())
			c.listing.Out, c.listing.Log = out, newLogger(cmd)
			return cmp.Or(withRemedy(c.run(cmd)), out.Flush())
		},
	}
	flags, filter := cmd.Flags(), &c.listing.Filter
	c.from.addFlags(flags)
	parsedFlag(flags, &c.dataDir, "data-dir", parseName, "read the logs in this dataDir or dataLogDir (`dir`), not the bucket")
	parsedFlag(flags, &c.timeline, "timeline", parseTimeline, "read only the timeline with this `number`")
	parsedFlag(flags, &filter.Path, "path", cli.ParsePath, "list changes at or below this `path`")
	parsedFlag(flags, &filter.Session, "session", cli.ParseSession, "list what the session with this `id` did")
	parsedFlag(flags, &filter.FromZxid, "from-zxid", cli.ParseZxid, "start at this `zxid`")
	parsedFlag(flags, &filter.ToZxid, "to-zxid", cli.ParseZxid, "end at this `zxid`")
	parsedFlag(flags, &filter.FromTime, "from-time", parseTime, "start at this `time`")
	parsedFlag(flags, &filter.ToTime, "to-time", parseTime, "end at this `time`")
	flags.StringSliceVar(&filter.Types, "type", nil, "list only these `types`: "+strings.Join(txlog.TypeNames(), ", "))
	flags.BoolVar(&c.listing.Contents, "data", false, "show znodes' data and ACLs too")
	flags.BoolVar(&c.listing.JSON, "json", false, "print a JSON object a line")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(txlog.TypeNames(), cobra.ShellCompDirectiveNoFileComp)))
	cmd.MarkFlagsMutuallyExclusive("data-dir", "timeline")
	return cmd
}

func (c *logCommand) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	if err := c.listing.Filter.Check(); err != nil {
		return err
	}
	if c.dataDir != "" {
		return c.listing.FromDirectory(ctx, c.dataDir)
	}
	cfg, err := c.from.load(c.listing.Log)
	if err != nil {
		return err
	}
	if cfg.Bucket.URL == "" && c.timeline == 0 {
		return c.listing.FromDirectory(ctx, cfg.Storage.LogDir)
	}
	b, err := cfg.openBucket(ctx)
	if err != nil {
		return err
	}
	timelines := make([]bucket.Timeline, 1)
	if c.timeline == 0 {
		timelines, err = b.Timelines(ctx)
	} else {
		timelines[0], err = restore.FindTimeline(ctx, b, c.timeline)
	}
	if err != nil {
		return err
	}
	return c.listing.FromBucket(ctx, b, timelines)
}
