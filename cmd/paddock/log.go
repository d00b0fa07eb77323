package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base/parse"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
)

type logCommand struct {
	from       sources
	files      dataDirs
	leftBehind bool
	timeline   int
	listing    txlog.Listing

	showsVersions bool
	versions      txlog.Versions
}

func newLogCommand() *cobra.Command {
	var c logCommand
	cmd := &cobra.Command{
		Use:   "log [zoo.cfg]",
		Short: "List transactions from the bucket or a data directory",
		Long: `List transactions, oldest first, to find the one to undo.

It reads every timeline in the bucket or, if no bucket is set, the server's own
logs. It changes nothing, and is safe beside a running server. A transaction is
listed whole if it matches every filter. Ranges include both ends.

With --versions, it lists the changes to one znode instead, newest first, going
back through each fork to the history that it was made from.

With --left-behind, it lists the transactions on a disk that a fork did not take.
'paddock restore --data-dir' puts their znodes back.`,
		Example: `  paddock log --config zoo.cfg --path /app --type delete --from-time "2h ago"
  paddock log --config zoo.cfg --bursts --type delete --from-time "2h ago"
  paddock log --config zoo.cfg --versions --path /app/config --data
  paddock log --config zoo.cfg --user alice --address 10.0.0.0/24
  paddock log --data-dir /var/lib/zookeeper --session 0x100000a2f3e0001 --json
  paddock log --config zoo.cfg --data-dir superseded-20260314T150926.535 --left-behind`,
		Args: c.from.takeFile,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := bufio.NewWriter(cmd.OutOrStdout())
			c.listing.Out, c.listing.Log = out, newLogger(cmd)
			return cmp.Or(withRemedy(c.run(cmd)), out.Flush())
		},
	}
	flags, filter := cmd.Flags(), &c.listing.Filter
	c.from.addFlags(flags)
	c.files.addFlags(flags, "")
	flags.BoolVar(&c.leftBehind, "left-behind", false, "list only what is on the disk after the point where the bucket's next timeline forked")
	parsedFlag(flags, &c.timeline, "timeline", parseTimeline, "read only the timeline with this `number`")
	parsedFlag(flags, &filter.Path, "path", cli.ParsePath, "list changes at or below this `path`")
	parsedFlag(flags, &filter.Session, "session", parse.Session, "list what the session with this `id` did")
	addAuthorFlags(flags, &filter.Author)
	parsedFlag(flags, &filter.FromZxid, "from-zxid", parse.Zxid, "start at this `zxid`")
	parsedFlag(flags, &filter.ToZxid, "to-zxid", parse.Zxid, "end at this `zxid`")
	parsedFlag(flags, &filter.FromTime, "from-time", parseTime, "start at this `time`")
	parsedFlag(flags, &filter.ToTime, "to-time", parseTime, "end at this `time`")
	flags.StringSliceVar(&filter.Types, "type", nil, "list only these `types`: "+strings.Join(txlog.TypeNames(), ", "))
	flags.BoolVar(&c.listing.Contents, "data", false, "show znodes' data and ACLs too")
	flags.BoolVar(&c.listing.Bursts, "bursts", false, "sum up each session's runs of changes, with the command that undoes each")
	flags.BoolVar(&c.showsVersions, "versions", false, "list the changes to the znode at --path itself, newest first")
	flags.IntVar(&c.versions.Limit, "limit", 100, "with --versions, stop after this `number` of them")
	flags.BoolVar(&c.versions.DeletedChildren, "deleted-children", false, "with --versions, list the deletes of the znode's children too")
	flags.BoolVar(&c.listing.JSON, "json", false, "print a JSON object a line")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(txlog.TypeNames(), cobra.ShellCompDirectiveNoFileComp)))
	cmd.MarkFlagsMutuallyExclusive("data-dir", "timeline")
	cmd.MarkFlagsMutuallyExclusive("left-behind", "timeline")
	cmd.MarkFlagsMutuallyExclusive("bursts", "data")
	cmd.MarkFlagsMutuallyExclusive("bursts", "left-behind")
	for _, other := range []string{"bursts", "data-dir", "left-behind"} {
		cmd.MarkFlagsMutuallyExclusive("versions", other)
	}
	return cmd
}

func (c *logCommand) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	if err := cmp.Or(c.listing.Filter.Check(), c.files.check()); err != nil {
		return err
	}
	if c.showsVersions {
		return c.listVersions(ctx)
	}
	if cmd.Flags().Changed("limit") || c.versions.DeletedChildren {
		return errors.New("--limit and --deleted-children are only for --versions; add that, or drop them")
	}
	c.listing.Restore = c.restoreCommand(c.files)
	if c.files.dataDir != "" && !c.leftBehind {
		if logs, _ := c.files.named().Logs(); len(logs) > 0 { // Only otherwise are the settings needed.
			return c.listing.FromDirectory(ctx, c.files.named())
		}
	}
	cfg, err := c.from.load(c.listing.Log)
	if err != nil {
		return err
	}
	if c.files.dataDir != "" || c.leftBehind || cfg.Bucket.URL == "" && c.timeline == 0 {
		return c.listDirectory(ctx, cfg)
	}
	b, err := cfg.openBucket(ctx)
	if err != nil {
		return err
	}
	timelines := make([]bucket.Timeline, 1)
	if c.timeline == 0 {
		timelines, err = b.Timelines(ctx)
	} else {
		timelines[0], err = b.FindTimeline(ctx, c.timeline)
	}
	if err != nil {
		return err
	}
	return c.listing.FromBucket(ctx, b, timelines)
}

func (c *logCommand) listVersions(ctx context.Context) error {
	switch {
	case c.listing.Filter.Path == "":
		return errors.New("--versions lists those of one znode; name it with --path")
	case c.versions.Limit <= 0:
		return errors.New("--limit must be at least 1")
	}
	cfg, err := c.from.load(c.listing.Log)
	if err != nil {
		return err
	}
	b, err := cfg.openBucket(ctx)
	if err != nil {
		return err
	}
	var t bucket.Timeline
	if c.timeline != 0 {
		t, err = b.FindTimeline(ctx, c.timeline)
	} else if t, err = b.Latest(ctx); err == nil { // A zxid may be from a history that a restore has undone.
		t, err = b.TimelineAt(ctx, t, bucket.Target{Zxid: bucket.Zxid(c.listing.Filter.ToZxid)})
	}
	if err != nil {
		return err
	}
	c.versions.Timeline = t.Timeline
	return c.listing.VersionsFromBucket(ctx, b, c.versions)
}

func (c *logCommand) listDirectory(ctx context.Context, cfg settings) error {
	dir, _ := c.files.find(cfg)
	if c.files.dataDir == "" { // A restore reads a server's own files only if it is told to.
		c.listing.Restore = c.restoreCommand(dataDirs{dataDir: cfg.Storage.DataDir})
	}
	switch filter := c.listing.Filter; {
	case c.leftBehind && cfg.hasBucket():
		b, err := cfg.openBucket(ctx)
		if err != nil {
			return err
		}
		return c.listing.LeftBehind(ctx, dir, b)
	case c.leftBehind && filter.FromZxid == 0 && filter.FromTime.IsZero():
		return errors.New("only a bucket records where a fork was, and none is set; give the server's zoo.cfg, or else --from-zxid or --from-time")
	}
	return c.listing.FromDirectory(ctx, dir)
}

// restoreCommand reads the same history as this command. It leaves out the -D flags, which may hold secrets.
func (c *logCommand) restoreCommand(files dataDirs) []string {
	command := []string{"paddock", "restore"}
	for _, flag := range [][2]string{
		{"--config", c.from.file}, {"--env-dir", c.from.scriptDir}, {"--data-dir", files.dataDir}, {"--data-log-dir", files.dataLogDir},
	} {
		if flag[1] != "" {
			command = append(command, flag[:]...)
		}
	}
	return command
}
