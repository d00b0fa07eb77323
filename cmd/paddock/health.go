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

// healthRetry is the pause between the questions of --wait.
const healthRetry = 100 * time.Millisecond

func newHealthCommand() *cobra.Command {
	var target target
	var live bool
	var timeout, wait time.Duration
	cmd := &cobra.Command{
		Use:   "health [zoo.cfg | host:port | http://host:adminPort]",
		Short: "Exit with 0 if a server is ready, and otherwise with 1",
		Long: `Exit with 0 if a server is ready, and otherwise with 1.

A server is ready while it takes writes. One that starts, restores, has no quorum,
is read-only or is drained is only live. Without an address, this asks the server
that "paddock serve" would start from the same settings. The admin port gives the
same answers at /readyz and /healthz.`,
		Example: `  paddock health
  paddock health --live conf/zoo.cfg
  paddock health --wait 5m zk1.example.com:2181
  paddock health http://zk1.example.com:8080`,
		Args: target.takeFileOrAddress,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ask, err := healthProbe(target)
			if err != nil {
				return err
			}
			for deadline := time.Now().Add(wait); ; time.Sleep(healthRetry) {
				verdict, err := ask.verdict(cmd.Context(), timeout, live)
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), verdict)
					return err
				}
				if cmd.Context().Err() != nil || !time.Now().Before(deadline) {
					return err
				}
			}
		},
	}
	target.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&live, "live", false, "ask only whether the server runs")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "fail after this `duration`")
	cmd.Flags().DurationVar(&wait, "wait", 0, "after a failure, keep asking for this `duration`")
	return cmd
}

// probe returns nil if a server is ready.
type probe func(context.Context) error

func (ask probe) verdict(ctx context.Context, timeout time.Duration, live bool) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := ask(ctx)
	if live && errors.Is(err, health.ErrNotReady) {
		return "live, but " + err.Error(), nil
	}
	return "ready", err
}

func adminPortProbe(client *http.Client, url string) probe {
	return func(ctx context.Context) error { return health.AskAdminPort(ctx, client, url) }
}

func healthProbe(target target) (probe, error) {
	if strings.Contains(target.address, "://") {
		return adminPortProbe(http.DefaultClient, target.address), nil
	}
	if strings.Contains(target.address, ",") {
		return nil, errors.New("health asks one server; 'paddock status' takes several")
	}
	cfg, err := target.settings()
	if err != nil {
		return nil, err
	}
	addr := target.address
	if addr == "" {
		// The client port comes first, since members on one host often share the default admin port.
		if cfg.Network.NoPort && cfg.Admin.Enabled && !cfg.Admin.ForceHTTPS {
			return adminPortProbe(&http.Client{Transport: &http.Transport{}}, "http://"+hostPort(localHost(cfg.AdminHost()), cfg.Admin.Port)), nil
		}
		if addr, err = cfg.localAddress(); err != nil {
			return nil, err
		}
	}
	dialer, err := cfg.dialer()
	return func(ctx context.Context) error { return health.AskClientPort(ctx, dialer, addr) }, err
}
