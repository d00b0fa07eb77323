package main

import (
	"log/slog"

	"github.com/paddock-zk/paddock/internal/client"
	"github.com/paddock-zk/paddock/internal/tlsconf"
)

// dialer returns how a command reaches the servers that these settings describe.
func (s settings) dialer() (client.Dialer, error) {
	if !s.CommandsUseTLS() {
		return client.Dialer{}, nil
	}
	source, err := tlsconf.Open(s.TLS.Client, slog.New(slog.DiscardHandler))
	return client.Dialer{TLS: source}, err
}
