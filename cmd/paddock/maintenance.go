package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const needsSuperuser = "\n\nThis needs a superuser, and logs in with quorum.auth.password, if that is set."

// outcome is what planned work has done.
type outcome interface{ Print(io.Writer) error }

// maintainer is the flags of a command for planned work.
type maintainer struct {
	caller
	asJSON bool
	id     int64
	over   time.Duration
}

// command gives cmd the common flags, and has it do work.
func (m *maintainer) command(cmd *cobra.Command, work func(context.Context, health.Maintenance) (outcome, error)) *cobra.Command {
	m.addFlags(cmd.Flags())
	m.addServerFlag(cmd.Flags())
	cmd.Flags().BoolVar(&m.asJSON, "json", false, "print JSON")
	cmd.Long += needsSuperuser
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		survey, members, err := m.findMembers(cmd.Context())
		if err != nil {
			return err
		}
		done, err := work(cmd.Context(), health.Maintenance{Survey: survey, Members: func() []health.Member { return members }})
		if err != nil {
			return err
		} else if m.asJSON {
			return printJSON(cmd.OutOrStdout(), done)
		}
		return done.Print(cmd.OutOrStdout())
	}
	return cmd
}

func (m *maintainer) takeID(cmd *cobra.Command, args []string) (err error) {
	if len(args) != 1 {
		return errors.New("give one member's id, as 'paddock status' shows it, and name the servers with --server or --config")
	}
	if m.id, err = health.ParseMemberID(args[0]); err != nil {
		return errors.New(err.Error() + ", and name the servers with --server or --config")
	}
	return m.takeFile(cmd, nil)
}

func (m *maintainer) addSpreadFlag(cmd *cobra.Command, what string) {
	m.over = health.Briskly
	parsedFlag(cmd.Flags(), &m.over, "over", health.ParseSpread, "spread "+what+" over this `duration` (default: 10ms for each connection, up to 10s)")
}

func newLeaderCommand() *cobra.Command {
	m := maintainer{id: ensemble.AnyVoter}
	transfer := m.command(&cobra.Command{
		Use:   "transfer [ID]",
		Short: "Pass the lead to another member, with no client disconnected",
		Long: `Pass the lead to the member with this id, or else to the fittest follower: the one
with the highest leaderPriority, and then the longest log. Clients stay connected.`,
		Example: `  paddock leader transfer --config conf/ensemble.cfg
  paddock leader transfer 2 --server zk1:2181 --auth-file superuser.txt`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return m.takeFile(cmd, nil)
			}
			return m.takeID(cmd, args)
		},
	}, func(ctx context.Context, w health.Maintenance) (outcome, error) { return w.TransferLead(ctx, m.id) })
	return withSubcommands(&cobra.Command{Use: "leader", Short: "Choose which member leads"}, transfer)
}

func newDrainCommand() *cobra.Command {
	var m maintainer
	var undo bool
	cmd := m.command(&cobra.Command{
		Use:   "drain ID",
		Short: "Send a member's clients to the others, and keep it free of them",
		Long: `Make a member not ready, pass its lead on, and close each of its connections at a
moment when nothing is in flight. Clients take their sessions to other members.

The member goes on voting. It takes clients again after --undo or a restart. A
stop drains by itself, so this is for a slower drain, or a member that stays up.`,
		Example: `  paddock drain 2 --over 1m --server zk1:2181 --auth-file superuser.txt
  paddock drain 2 --undo --config conf/ensemble.cfg`,
		Args: m.takeID,
	}, func(ctx context.Context, w health.Maintenance) (outcome, error) {
		if undo {
			return w.Undrain(ctx, m.id)
		}
		return w.Drain(ctx, m.id, m.over)
	})
	m.addSpreadFlag(cmd, "the closes")
	cmd.Flags().BoolVar(&undo, "undo", false, "let the member take clients and the lead again")
	return cmd
}

func newRebalanceCommand() *cobra.Command {
	var m maintainer
	cmd := m.command(&cobra.Command{
		Use:   "rebalance [zoo.cfg | host:port,...]",
		Short: "Even out connections among the members that are ready",
		Long: `Have each member close the connections that it has beyond its share, as a drain
does, and show the counts before and after. Clients choose their next server
themselves, so it takes a few rounds, and stops once those gain nothing. It spares
ClickHouse's connections and local sessions, which would not survive a move.`,
		Example: "  paddock rebalance zk1:2181 --auth-file superuser.txt",
		Args:    m.takeFileOrAddress,
	}, func(ctx context.Context, w health.Maintenance) (outcome, error) { return w.Rebalance(ctx, m.over) })
	m.addSpreadFlag(cmd, "each round")
	return cmd
}
