package server

import "github.com/paddock-zk/paddock/internal/security/tlsconf"

// secureQuorum reads the stores that a member needs for its peers.
func (s *Server) secureQuorum() error {
	if s.cfg.Ensemble != nil {
		s.cfg.Ensemble.PeersAuthenticate = s.cfg.AuthenticatesPeers()
	}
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
