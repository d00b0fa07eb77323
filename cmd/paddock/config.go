package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/server"
)

type checkOptions struct{ strict, skipFiles, showDefaults bool }

func newConfigCommand() *cobra.Command {
	var from sources
	var options checkOptions
	check := &cobra.Command{
		Use:   "check [zoo.cfg]",
		Short: "Report what is wrong or risky in the settings, and where each comes from",
		Long: `Read the settings as serve would. Print the warnings and risks, and then each
value that is set, with its source.

It also reads the key stores, JAAS file and other files that they name. Secrets
are hidden. It changes nothing, and opens no port or connection.
The exit status is 1 if serve would refuse the settings.`,
		Example: `  paddock config check conf/zoo.cfg
  paddock config check conf/ensemble.cfg -Dmyid=1`,
		Args: from.takeFileOrPort,
		RunE: func(cmd *cobra.Command, _ []string) error { return checkConfig(cmd, from, options) },
	}
	from.addFlags(check.Flags())
	check.Flags().BoolVar(&options.strict, "strict", false, "exit with status 1 on a warning or risk too")
	check.Flags().BoolVar(&options.skipFiles, "skip-files", false, "read no key store or other credentials, as when they are on another machine")
	check.Flags().BoolVar(&options.showDefaults, "defaults", false, "also print the values that nobody has set")
	cmd := &cobra.Command{
		Use: "config", Short: "Look at the settings", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(check)
	return cmd
}

func checkConfig(cmd *cobra.Command, from sources, options checkOptions) error {
	all, err := from.collect()
	if err != nil {
		return err
	}
	report, err := config.Check(all.settings)
	warnings := slices.Concat(all.warnings, report.Warnings)
	if b := report.Config.Bucket; err == nil && b.URL == "" && b.Sync {
		err = config.ErrSyncWithoutBucket
	} else if err == nil && b.URL == "" && b.Follow {
		err = config.ErrFollowWithoutBucket
	}
	if err == nil && !options.skipFiles {
		var more []string
		more, err = settings{Config: report.Config}.checkFiles(cmd.Context())
		warnings = slices.Concat(warnings, more, server.Conflicts(config.Merge(all.settings)))
	}
	if err != nil {
		printEach(cmd.ErrOrStderr(), "warning:", warnings)
		return err
	}
	out, findings := cmd.OutOrStdout(), len(warnings)+len(report.Risks)
	printEach(out, "warning:", warnings)
	printEach(out, "risk:", report.Risks)
	if findings == 0 {
		fmt.Fprintln(out, "No warnings or risks.")
	}
	if report.Config.Bucket.Name != "" { // Only the store knows, and this command asks it nothing.
		fmt.Fprintln(out, "note: if the bucket has versioning, add a lifecycle rule that expires noncurrent versions after 1 day, "+
			"or each heartbeat leaves one")
	}
	fmt.Fprintln(out)
	if err := printValues(out, report.Config.Effective, options.showDefaults); err != nil {
		return err
	}
	if options.strict && findings > 0 {
		return fmt.Errorf("--strict allows no warning or risk, and the check found %d", findings)
	}
	return nil
}

func printValues(out io.Writer, values []config.Setting, showDefaults bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, v := range values {
		if v.Source != config.SourceDefault || showDefaults && v.Value != "" {
			fmt.Fprintf(table, "%s=%s\t%s\n", v.Key, v.Value, v.Source)
		}
	}
	return table.Flush()
}

// checkFiles fails where a start would for the files that the settings name. It changes none.
func (s settings) checkFiles(ctx context.Context) (warnings []string, err error) {
	warnings, err = s.LoadCredentials()
	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelWarn}))
	for _, family := range s.StoresInUse() {
		_, storeErr := tlsconf.Open(family, log)
		err = errors.Join(err, storeErr)
	}
	for line := range strings.Lines(logged.String()) {
		_, warning, _ := strings.Cut(strings.TrimSpace(line), " msg=")
		warnings = append(warnings, warning)
	}
	for _, dir := range slices.Compact([]string{s.Storage.DataDir, s.Storage.LogDir}) {
		if !s.Storage.CreateDirs && !s.Bucket.Follow && !config.Exists(dir) {
			err = errors.Join(err, fmt.Errorf("%s is missing, and datadir.autocreate is off; correct the path, or make it", dir))
		}
	}
	_, bucketErr := s.openStore(ctx)
	return warnings, errors.Join(err, bucketErr)
}

func printEach(out io.Writer, label string, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(out, label, line)
	}
}
