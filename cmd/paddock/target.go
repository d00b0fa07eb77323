package main

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/ensemble"
)

// target is the server that a command asks: the one at an address, or that of the settings.
type target struct {
	sources
	address string
}

// takeFileOrAddress is takeFile, but takes what has a colon and is no file for an address.
func (t *target) takeFileOrAddress(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && strings.Contains(args[0], ":") {
		if _, err := os.Stat(args[0]); err != nil {
			t.address, args = args[0], nil
		}
	}
	return t.takeFile(cmd, args)
}

// settings needs no myid if there is an address.
func (t *target) settings() (settings, error) {
	if t.address != "" {
		return t.load(slog.New(slog.DiscardHandler))
	}
	return t.loadQuietly()
}

// localAddress returns the client port of the server on this machine. It turns off
// the check of the certificate's names, since few have "localhost".
func (s *settings) localAddress() (string, error) {
	host, port := s.Network.Address, s.Network.Port
	if s.CommandsUseTLS() && s.TLS.HasPort {
		host, port = s.TLS.Address, s.TLS.Port
	} else if s.Network.NoPort {
		port = 0
	}
	if port == 0 {
		return "", errors.New("the settings name no client port to ask; set clientPort, or give host:port")
	}
	s.TLS.Client.VerifyHosts = false
	return local(host, port), nil
}

func local(host string, port int) string {
	if ensemble.IsWildcard(host) {
		host = "localhost"
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}
