package server

import "github.com/paddock-zk/paddock/internal/tlsconf"

// secureQuorum reads the stores that a member needs for its peers.
func (s *Server) secureQuorum() error {
	settings := &s.cfg.TLS
	if !settings.QuorumDials && !settings.QuorumUnified {
		return nil
	}
	source, err := tlsconf.Open(settings.Quorum, s.log)
	if err == nil {
		s.cfg.Ensemble.TLS = &tlsconf.Peers{Source: source, Dials: settings.QuorumDials, TakesPlain: settings.QuorumUnified}
	}
	return err
}

// SecureAddr returns the host:port of secureClientPort, or "" if that is not set.
func (s *Server) SecureAddr() string {
	if addr := s.port.SecureAddr(); addr.IsValid() {
		return addr.String()
	}
	return ""
}
