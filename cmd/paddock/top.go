package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/health"
)

// caller is the flags of a command that calls each member.
type caller struct {
	target
	logins  logins
	timeout time.Duration
}

func (c *caller) addFlags(flags *pflag.FlagSet) {
	c.target.addFlags(flags)
	c.logins.addFlags(flags, "")
	flags.DurationVar(&c.timeout, "timeout", 5*time.Second, "give up on a server after this `duration`")
}

// addServerFlag is for a command whose argument is something else.
func (c *caller) addServerFlag(flags *pflag.FlagSet) {
	flags.FuncP("server", "s", "ask `host:port,...`, not the servers of the settings", func(text string) (err error) {
		c.address, err = parseName(text)
		return err
	})
}

func (c *caller) findMembers(ctx context.Context) (survey health.Survey, members []health.Member, err error) {
	if survey.Timeout = c.timeout; c.timeout <= 0 {
		return survey, nil, errors.New("--timeout must be positive; write it like 5s")
	}
	cfg, err := c.load(quiet)
	if err != nil {
		return survey, nil, err
	}
	credentials, err := c.logins.read()
	if err != nil {
		return survey, nil, err
	}
	var digests [][]byte
	for _, credential := range append(credentials, cfg.peerLogin()...) {
		if credential.Scheme != "digest" {
			return survey, nil, errors.New("this command logs in only as digest:user:password, or by its TLS certificate")
		}
		digests = append(digests, []byte(credential.Secret))
	}
	survey.Digests = func(string) [][]byte { return digests }
	members, err = c.members(ctx, cfg, &survey)
	return survey, members, err
}

func newTopCommand() *cobra.Command {
	var c caller
	var asJSON bool
	q := health.DefaultQuery()
	cmd := &cobra.Command{
		Use:   "top [zoo.cfg | host:port,...]",
		Short: "Show the busiest sessions, addresses and paths, and the slowest requests",
		Long: `Show the busiest sessions, client addresses and paths of the last ten seconds,
and the slowest requests of the last minute, across all members.

Given one server's address, it asks that server for the others. It names and
skips those that are Apache's or do not answer, and fails only if none is left.
A path that you could not list shows as "below" one that you could, and only a
superuser sees identities. It logs in with quorum.auth.password, if that is set.`,
		Example: `  paddock top conf/ensemble.cfg
  paddock top zk1:2181 --sort bytes --depth 3 --auth-file superuser.txt
  watch paddock top`,
		Args: c.takeFileOrAddress,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := q.Check(); err != nil {
				return errors.New("--" + err.Error())
			}
			survey, members, err := c.findMembers(cmd.Context())
			if err != nil {
				return err
			}
			top := survey.Top(cmd.Context(), members, health.Usage{}, q)
			top.Rank(q)
			return printReport(cmd.OutOrStdout(), top, asJSON)
		},
	}
	flags := cmd.Flags()
	c.addFlags(flags)
	flags.StringVar(&q.Sort, "sort", q.Sort, "rank by this `measure`: requests, bytes or time")
	flags.IntVarP(&q.Depth, "depth", "d", q.Depth, "cut paths to this `number` of names, from 1 to 4")
	flags.IntVarP(&q.Limit, "limit", "n", q.Limit, "show this `number` of rows in each list")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
