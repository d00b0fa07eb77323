// Paddock is a ZooKeeper server whose machines are disposable.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
)

func main() {
	ctx := untilSignalled()
	root := newRootCommand()
	root.SetArgs(respellZkCliFlags(os.Args[1:]))
	if filepath.Base(os.Args[0]) == scriptName {
		root = newScriptCommand()
	}
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "paddock:", base.PrintableLines(err.Error())) // It may quote a bucket or a server.
		os.Exit(exitStatus(err))
	}
}

func exitStatus(err error) int {
	var known interface{ ExitStatus() int }
	if errors.As(err, &known) {
		return known.ExitStatus()
	}
	return 1
}

// untilSignalled returns a context that ends at the first SIGTERM or Ctrl-C. By
// then the handler is gone, so that a second signal ends the process at once.
func untilSignalled() context.Context {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(signalled, func() {
		stop()
		cancel()
	})
	return ctx
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "paddock",
		Short: "A ZooKeeper server that ships its history to a bucket, and comes back from it",
		Example: `  paddock serve conf/zoo.cfg
  paddock cluster
  paddock shell ls /
  source <(paddock completion bash)`,
		Version:       versionLine(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	addGroup("Running servers:", newServeCommand(), newClusterCommand(), newConfigCommand(), newResizeCommand())
	addGroup("Using them:", newShellCommand(), newStatusCommand(), newHealthCommand(), newCompareCommand(), newBenchCommand())
	addGroup("Their clients:", newTopCommand(), newRateCommand(), newSessionCommand())
	addGroup("Planned work:", newLeaderCommand(), newDrainCommand(), newRebalanceCommand())
	addGroup("Their history:", newBucketCommand(), newInspectCommand(), newLogCommand(), newDiffCommand(), newRestoreCommand(), newRecoverCommand(), newImportCommand())
	root.AddCommand(newVersionCommand())
	root.SetVersionTemplate("paddock {{.Version}}\n")
	return root
}

// withSubcommands has cmd print its help if it is given none of them.
func withSubcommands(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(subcommands...)
	return cmd
}
