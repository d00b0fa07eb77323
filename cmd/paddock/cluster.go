package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-zk/paddock/internal/config"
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
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if c.Program, err = os.Executable(); err != nil {
				return err
			}
			// They could name a real bucket, or a real dataLogDir.
			c.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
				name, _, _ := strings.Cut(variable, "=")
				return config.MayHoldSetting(name, "") || strings.HasPrefix(name, "ZOO")
			})
			c.Out = cmd.OutOrStdout()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			return c.Run(ctx, os.Stdin, term.IsTerminal(int(os.Stdin.Fd())))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.Dir, "dir", "paddock-cluster", "keep the disks, logs and bucket in this `dir`")
	flags.IntVar(&c.FirstPort, "port", 2181, fmt.Sprintf("take %d ports from this `port` on; the first three are for clients", clusterPorts))
	flags.StringArrayVarP(&c.Definitions, "define", "D", nil, "give every peer a setting (`key=value`)")
	return cmd
}
