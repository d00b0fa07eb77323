package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/health"
)

func newSessionCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{Use: "session", Short: "End a client's session"}, newSessionCloseCommand())
}

func newSessionCloseCommand() *cobra.Command {
	var c caller
	var id health.SessionID
	cmd := &cobra.Command{
		Use:   "close ID",
		Short: "End a session, as if it had expired",
		Long: `End a session, as if it had expired, whichever member it is connected to.

Its ephemeral znodes go, and with them its locks. Most clients then open a new
session. This needs a superuser, and logs in with quorum.auth.password, if that
is set.`,
		Example: "  paddock session close 0x100000a3f2b0001 --server zk1:2181 --auth-file superuser.txt",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one session's id, as 'paddock top' shows it, and name the servers with --server or --config")
			}
			return errors.Join(id.UnmarshalText([]byte(args[0])), c.takeFile(cmd, nil))
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			survey, members, err := c.findMembers(cmd.Context())
			if err == nil {
				err = survey.CloseSession(cmd.Context(), members, id)
			}
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Closed session %s.\n", id)
			}
			return err
		},
	}
	c.addFlags(cmd.Flags())
	c.addServerFlag(cmd.Flags())
	return cmd
}
