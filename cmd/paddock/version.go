package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
)

func newVersionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Example: `  paddock version
  paddock version --json | jq -r .commit`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(base.DescribeBuild())
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "paddock", versionLine())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with the commit")
	return cmd
}

func versionLine() string {
	b := base.DescribeBuild()
	return fmt.Sprintf("%s (ZooKeeper %s, %s, %s)", b.Version, b.Protocol, b.Go, b.Platform)
}
