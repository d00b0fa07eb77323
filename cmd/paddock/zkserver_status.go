package main

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/ensemble"
)

var modeLine = regexp.MustCompile(`(?m)^Mode: .*$`)

func (s *script) status(cmd *cobra.Command) error {
	options, err := config.FromJVMFlags("CLIENT_JVMFLAGS", s.env["CLIENT_JVMFLAGS"])
	if err != nil {
		return err
	}
	for _, option := range options {
		s.from.definitions = append(s.from.definitions, option.Key+"="+option.Value)
	}
	cfg, err := s.from.loadQuietly()
	if err != nil {
		return err
	}
	out, host, port := cmd.OutOrStdout(), cfg.Network.Address, cfg.Network.Port
	if cfg.CommandsUseTLS() && cfg.TLS.HasPort {
		host, port = cfg.TLS.Address, cfg.TLS.Port
	}
	if port == 0 {
		return errors.New("the settings name no client port to ask; set clientPort")
	}
	if ensemble.IsWildcard(host) {
		host = "localhost"
	}
	fmt.Fprintf(out, "Client port found: %d. Client address: %s. Client SSL: %t.\n", port, host, cfg.CommandsUseTLS())
	cfg.TLS.Client.VerifyHosts = false // It asks this machine, under a name that few certificates have, and sends no secret.
	dialer, err := cfg.dialer()
	if err != nil {
		return err
	}
	answer, err := dialer.Word(net.JoinHostPort(host, strconv.Itoa(port)), "srvr")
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
