package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/config"
)

const statusPatience = 30 * time.Second

var modeLine = regexp.MustCompile(`(?m)^Mode: .*$`)

func (s *script) status(cmd *cobra.Command) error {
	options, err := config.FromJVMFlags("CLIENT_JVMFLAGS", s.env["CLIENT_JVMFLAGS"])
	if err != nil {
		return err
	}
	for _, option := range options {
		s.from.definitions = append(s.from.definitions, option.Key+"="+option.Value)
	}
	cfg, err := s.from.loadMember(quiet)
	if err != nil {
		return err
	}
	host, port, err := cfg.localPort()
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "Client port found: %d. Client address: %s. Client SSL: %t.\n", port, host, cfg.CommandsUseTLS())
	dialer, err := cfg.dialer()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), statusPatience)
	defer cancel()
	answer, err := dialer.Ask(ctx, hostPort(host, port), "srvr")
	if mode := modeLine.FindString(answer); mode != "" {
		_, err := fmt.Fprintln(out, mode)
		return err
	}
	fmt.Fprintln(out, "Error contacting service. It is probably not running.")
	if err != nil {
		return err
	}
	return fmt.Errorf("the server answers %.200q", strings.TrimSpace(answer))
}
