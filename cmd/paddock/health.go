package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/health"
)

func newHealthCommand() *cobra.Command {
	var target target
	var live bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "health [zoo.cfg | host:port | http://host:adminPort]",
		Short: "Exit with 0 if a server is ready, and otherwise with 1",
		Long: `Exit with 0 if a server is ready, and otherwise with 1.

A server is ready while it takes writes. One that starts, restores, has no quorum
or is read-only is only live. Without an address, this asks the server that
"paddock serve" would start from the same settings. The admin port gives the same
answers at /readyz and /healthz.`,
		Example: `  paddock health
  paddock health --live conf/zoo.cfg
  paddock health zk1.example.com:2181
  paddock health http://zk1.example.com:8080`,
		Args: target.takeFileOrAddress,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			verdict, err := "ready", askHealth(ctx, target)
			if live && errors.Is(err, health.ErrNotReady) {
				verdict, err = "live, but "+err.Error(), nil
			}
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), verdict)
			}
			return err
		},
	}
	target.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&live, "live", false, "ask only whether the server runs")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "fail after this `duration`")
	return cmd
}

func askHealth(ctx context.Context, target target) error {
	if strings.Contains(target.address, "://") {
		return health.AskAdminPort(ctx, http.DefaultClient, target.address)
	}
	if strings.Contains(target.address, ",") {
		return errors.New("health asks one server; 'paddock status' takes several")
	}
	cfg, err := target.settings()
	if err != nil {
		return err
	}
	addr := target.address
	if addr == "" {
		// The client port comes first, since members on one host often share the default admin port.
		if cfg.Network.NoPort && cfg.Admin.Enabled && !cfg.Admin.ForceHTTPS {
			return health.AskAdminPort(ctx, &http.Client{Transport: &http.Transport{}}, "http://"+hostPort(localHost(cfg.AdminHost()), cfg.Admin.Port))
		}
		if addr, err = cfg.localAddress(); err != nil {
			return err
		}
	}
	dialer, err := cfg.dialer()
	if err != nil {
		return err
	}
	return health.AskClientPort(ctx, dialer, addr)
}
