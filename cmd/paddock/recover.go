package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server"
)

type recoverCommand struct {
	from        sources
	dryRun, yes bool
}

var errDryRun = errors.New("a dry run")

func newRecoverCommand() *cobra.Command {
	var c recoverCommand
	cmd := &cobra.Command{
		Use:   "recover [zoo.cfg]",
		Short: "Let an ensemble go on without a quorum that is gone for good",
		Long: `Begin a new history from one stopped server's disk, or from the bucket if that
goes further. Servers that are empty may then vote for this one. Every session
ends, and writes that only the lost servers had are gone.

Run it on one server only: the survivor with the most data, which a waiting
server's log names. If the lost servers will not be replaced, first take them
out of every survivor's zoo.cfg.`,
		Example: "  paddock recover --config zoo.cfg --dry-run",
		Args:    c.from.takeFile,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	c.from.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show the plan, and stop")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (c *recoverCommand) run(cmd *cobra.Command) error {
	ctx, log, out := cmd.Context(), newLogger(cmd), cmd.OutOrStdout()
	cfg, err := c.from.load(log)
	if err != nil {
		return err
	}
	store, err := cfg.openDriver(ctx)
	if err != nil {
		return err
	}
	stopped := server.Config{Settings: cfg.merged, File: c.from.file, Bucket: store, Logger: log}
	err = server.Recover(ctx, stopped, func(plan server.RecoveryPlan) error {
		switch _, err := fmt.Fprint(out, describeRecovery(plan)); {
		case err != nil:
			return err
		case c.dryRun:
			return errDryRun
		case c.yes:
			return nil
		}
		return cli.Confirm(ctx, cmd.ErrOrStderr(), cmd.InOrStdin())
	})
	if errors.Is(err, errDryRun) {
		_, err = fmt.Fprintln(out, "This was a dry run: nothing was changed.")
	} else if err == nil {
		_, err = fmt.Fprintln(out, "Done. Start this server; the others will follow it.")
	}
	return err
}

func describeRecovery(plan server.RecoveryPlan) string {
	disk, bucket, source := "empty", "none, or empty", "this disk"
	if plan.DiskZxid != 0 {
		disk = "up to " + zxid.Hex(plan.DiskZxid)
	}
	if plan.BucketZxid != 0 {
		bucket = fmt.Sprintf("up to %s, at %s", zxid.Hex(plan.BucketZxid), base.FormatTime(plan.BucketTime))
	}
	if plan.BucketZxid > plan.DiskZxid {
		source = "the bucket"
	}
	return fmt.Sprintf("Disk     %s\nBucket   %s\nKeeps    the history of %s\nLoses    every session, and any later write\n"+
		"Warning  if the other servers still have a quorum, this winds them back too\n", disk, bucket, source)
}
