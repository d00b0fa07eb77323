package main

import (
	"bufio"
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/cli/diff"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
)

type diffCommand struct {
	from      sources
	job       restore.Job
	to        bucket.Target
	path      string
	report    diff.Report
	noAuthors bool
}

func newDiffCommand() *cobra.Command {
	c := diffCommand{path: "/"}
	cmd := &cobra.Command{
		Use:   "diff [zoo.cfg] --from POINT",
		Short: "List the znodes that differ between two points in the bucket",
		Long: `List the znodes that were created, deleted or changed between two points, each
a time or a zxid. It reads only the bucket, and changes nothing.

It compares the two trees, so a change that was undone in between does not show.
Each znode's author is whoever last wrote it in between. 'paddock log' lists
every transaction.`,
		Example: `  paddock diff --config zoo.cfg --from "1h ago" --path /app
  paddock diff --config zoo.cfg --from 0x100000006 --to 2026-03-14T15:10:00Z --data`,
		Args: c.from.takeFile,
		RunE: func(cmd *cobra.Command, _ []string) error { return withRemedy(c.run(cmd)) },
	}
	flags := cmd.Flags()
	c.from.addFlags(flags)
	parsedFlag(flags, &c.job.Target, "from", parsePoint, "compare the tree as it was at this time or zxid (`point`)")
	parsedFlag(flags, &c.to, "to", parsePoint, "with the tree at this `point`, not with the bucket's newest")
	parsedFlag(flags, &c.path, "path", cli.ParsePath, "compare only this `path` and all below it")
	addAuthorFlags(flags, &c.report.Author)
	flags.BoolVar(&c.noAuthors, "no-authors", false, "leave out who made each change, which takes every transaction between the points")
	flags.BoolVar(&c.report.Contents, "data", false, "show how data and ACLs differ")
	flags.BoolVar(&c.report.JSON, "json", false, "print a JSON object a line")
	cobra.CheckErr(cmd.MarkFlagRequired("from"))
	cmd.MarkFlagsMutuallyExclusive("no-authors", "user")
	cmd.MarkFlagsMutuallyExclusive("no-authors", "address")
	return cmd
}

func (c *diffCommand) run(cmd *cobra.Command) error {
	job := c.job
	job.Prompt, job.Log = cmd.ErrOrStderr(), newLogger(cmd)
	cfg, err := c.from.load(job.Log)
	if err != nil {
		return err
	}
	job.TrustFuzzy = cfg.Storage.TrustFuzzy
	if job.From, err = cfg.openBucket(cmd.Context()); err != nil {
		return err
	}
	before, after, err := job.Moments(cmd.Context(), c.to, c.path)
	if err != nil {
		return err
	}
	if !before.Exists && !after.Exists { // An empty answer would hide a mistyped path.
		return fmt.Errorf("there is no %q at %s or at %s; 'paddock log --path' shows whether there was in between", c.path, before.Zxid, after.Zxid)
	}
	if !c.noAuthors {
		if c.report.Writes, err = diff.FindWrites(cmd.Context(), job.From, c.path, before, after, c.report.Author, job.Prompt); err != nil {
			return err
		}
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	c.report.Out = out
	totals, err := c.report.Write(c.path, before.Subtree, after.Subtree)
	if err = cmp.Or(err, out.Flush()); err != nil {
		return err
	}
	txlog.WarnOfDoubtful(job.Log, totals.Doubtful)
	cmd.PrintErrf("From %s to %s: %d created, %d deleted, %d changed\n", describeMoment(before), describeMoment(after), totals.Created, totals.Deleted, totals.Changed)
	return nil
}

func describeMoment(m restore.Moment) string {
	return fmt.Sprintf("%s (%s, timeline %d)", m.Zxid, base.FormatTime(m.Time), m.Timeline)
}
