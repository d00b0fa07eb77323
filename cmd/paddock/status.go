package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/health"
)

func newStatusCommand() *cobra.Command {
	var target target
	var survey health.Survey
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [zoo.cfg | host:port,...]",
		Short: "Show every member's role, zxid and lag, and the bucket's",
		Long: `Show every member's role, zxid and lag, and the bucket's.

Given one server's address, it asks that server for the others. Members may be
Apache's. The exit status is 1 if one is not ready, or if shipping fails.`,
		Example: `  paddock status conf/ensemble.cfg
  paddock status zk1.example.com:2181 --json`,
		Args: target.takeFileOrAddress,
		RunE: func(cmd *cobra.Command, _ []string) error {
			members, err := findMembers(cmd.Context(), target, &survey)
			if err != nil {
				return err
			}
			return printReport(cmd.OutOrStdout(), survey.Run(cmd.Context(), members), asJSON)
		},
	}
	target.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().DurationVar(&survey.Timeout, "timeout", 5*time.Second, "take a server for down after this `duration`")
	return cmd
}

// findMembers also tells survey how to reach them and their bucket.
func findMembers(ctx context.Context, target target, survey *health.Survey) ([]health.Member, error) {
	cfg, err := target.load(quiet)
	if err != nil {
		return nil, err
	}
	if target.address == "" && cfg.Bucket.URL != "" && !cfg.usesDefaultBucket {
		survey.StallTime = cfg.Bucket.StallTime()
		if survey.Bucket, err = cfg.openBucket(ctx); err != nil {
			return nil, err
		}
	}
	return target.members(ctx, cfg, survey)
}

// members also tells survey how to reach them.
func (t *target) members(ctx context.Context, cfg settings, survey *health.Survey) (_ []health.Member, err error) {
	var addrs []string // Of servers that know the members, unless the settings list those.
	if t.address != "" {
		addrs, _, err = cli.ParseConnectString(t.address) // A chroot makes no difference here.
	} else if cfg.Ensemble == nil {
		addrs = make([]string, 1)
		addrs[0], err = cfg.localAddress()
	}
	if err != nil {
		return nil, err
	}
	if survey.Dialer, err = cfg.dialer(); err != nil {
		return nil, err
	}
	if addrs != nil {
		return survey.Discover(ctx, addrs), nil
	}
	_, port, _ := cfg.CommandPort()
	return survey.Members(cfg.Ensemble.Members, port), nil
}
