package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/config"
)

func newConfigCommand() *cobra.Command {
	var from sources
	var strict bool
	check := &cobra.Command{
		Use:   "check [zoo.cfg]",
		Short: "Print each effective setting with its source, and warn of risky ones",
		Long: `Read the settings as serve would, and print each value with its source.

Secrets are hidden. It changes nothing, and opens no port, bucket or key store.
The exit status is 1 if serve would refuse the settings.`,
		Example: `  paddock config check conf/zoo.cfg
  paddock config check conf/ensemble.cfg -Dmyid=1`,
		Args: from.takeFileOrPort,
		RunE: func(cmd *cobra.Command, _ []string) error { return checkConfig(cmd, from, strict) },
	}
	from.addFlags(check.Flags())
	check.Flags().BoolVar(&strict, "strict", false, "exit with status 1 on a warning or risk too")
	cmd := &cobra.Command{
		Use: "config", Short: "Look at the settings", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(check)
	return cmd
}

func checkConfig(cmd *cobra.Command, from sources, strict bool) error {
	all, err := from.collect()
	if err != nil {
		return err
	}
	report, err := config.Check(all.settings)
	warnings := slices.Concat(all.warnings, report.Warnings)
	if err != nil {
		printEach(cmd.ErrOrStderr(), "warning:", warnings)
		return err
	}
	out := cmd.OutOrStdout()
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, v := range report.Values {
		if v.Value != "" || v.Source != config.SourceDefault {
			fmt.Fprintf(table, "%s=%s\t%s\n", v.Key, v.Value, v.Source)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	printEach(out, "warning:", warnings)
	printEach(out, "risk:", report.Risks)
	if n := len(warnings) + len(report.Risks); strict && n > 0 {
		return fmt.Errorf("--strict allows no warning or risk, and there are %d", n)
	}
	return nil
}

func printEach(out io.Writer, label string, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(out, label, line)
	}
}
