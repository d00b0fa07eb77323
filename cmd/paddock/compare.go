package main

import "github.com/spf13/cobra"

func newCompareCommand() *cobra.Command {
	var c caller
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compare [zoo.cfg | host:port,...]",
		Short: "Check that all members hold the same tree",
		Long: `Check that all members hold the same tree.

It sends 129 writes that change nothing, so that even a quiet ensemble notes a
new digest of its tree, and shows each member's digest at one zxid. Members may
be Apache's, and each needs the word hash in 4lw.commands.whitelist. The exit
status is 1 if the digests differ, or if a member gives none.`,
		Example: `  paddock compare conf/ensemble.cfg
  paddock compare zk1:2181,zk2:2181,zk3:2181`,
		Args: c.takeFileOrAddress,
		RunE: func(cmd *cobra.Command, _ []string) error {
			survey, members, err := c.findMembers(cmd.Context())
			if err != nil {
				return err
			}
			comparison, err := survey.Compare(cmd.Context(), members)
			if err != nil {
				return err
			}
			return printReport(cmd.OutOrStdout(), comparison, asJSON)
		},
	}
	c.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
