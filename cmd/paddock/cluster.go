package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func newClusterCommand() *cobra.Command {
	var c localCluster
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Run three local peers and a bucket, to try failovers and lost disks",
		Long: `Run three peers and a directory bucket on 127.0.0.1, to try failovers and lost
disks. Their files stay for the next run. Settings in the environment are ignored.

` + clusterCommands,
		Example: `  paddock cluster
  paddock cluster --port 22181 --dir /tmp/trial -DextendedTypesEnabled=true
  printf 'kill leader\nwipe all\nquit\n' | paddock cluster`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.out = cmd.OutOrStdout()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			return c.run(ctx, os.Stdin, term.IsTerminal(int(os.Stdin.Fd())))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.dir, "dir", "paddock-cluster", "keep the disks, logs and bucket in this `dir`")
	flags.IntVar(&c.firstPort, "port", 2181, fmt.Sprintf("take %d ports from this `port` on; the first three are for clients", clusterPorts))
	flags.StringArrayVarP(&c.definitions, "define", "D", nil, "give every peer a setting (`key=value`)")
	return cmd
}
