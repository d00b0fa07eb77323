package chain

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

func (next *request) logsIn() bool { return next.Op == proto.OpAuth || next.Op == proto.OpSASL }

// stepLogin takes a SASL token, outside the locks because that can read a keytab.
// It leaves the reply in next.Data, and the id that has been proved in next.Path.
func (c *Client) stepLogin(next *request) {
	cfg := &c.chain.cfg.Auth
	var err error
	if next.Data, next.Path, err = c.answerToken(next.Data); err == nil {
		return
	}
	c.loginOver = true
	c.chain.log.Warn("a client failed to log in by SASL", "session", zxid.Hex(c.Session), "client", c.who.Identities()[0].User, "reason", err)
	switch {
	case cfg.Requires("sasl"):
		next.code, next.last = proto.AuthRequired, true
	case !cfg.SASL.AllowFailed:
		next.code, next.last = proto.AuthFailed, true
	}
}

func (c *Client) answerToken(token []byte) (reply []byte, id string, err error) {
	cfg := &c.chain.cfg.Auth.SASL
	switch {
	case cfg.Acceptor == nil:
		return nil, "", errors.New("SASL is not set up; set java.security.auth.login.config to a JAAS file with a Server section")
	case c.loginOver:
		return nil, "", errors.New("a connection gets one login; connect again")
	case c.login == nil:
		c.login = cfg.Acceptor.Challenge()
	}
	if reply, c.loginOver, err = c.login.Step(token); err == nil && c.loginOver {
		id, err = cfg.Naming.ID(c.login.User())
	}
	if err != nil {
		return nil, "", err
	}
	return reply, id, nil
}

// authenticate takes a client's proofs, and refuses any other request until it has
// given one that is required. It needs the state's lock.
func (c *Client) authenticate(next *request) {
	log := c.chain.log.With("session", zxid.Hex(c.Session))
	switch {
	case !next.logsIn():
		if c.mayLackLogin = !c.who.MayBeServed(); c.mayLackLogin {
			log.Warn("closing a connection that has not authenticated", "required", c.chain.cfg.Auth.Required)
			next.code, next.last, next.proposes, next.syncs = proto.AuthRequired, true, false, false
		}
	case next.code != proto.OK:
	case next.Op == proto.OpSASL:
		if next.Path != "" {
			c.who.LoggedIn(next.Path)
			c.loggedIn()
			log.Info("a client logged in by SASL", "user", next.Path)
		}
	case next.Path == "ensemble" && c.chain.cfg.Auth.EnsembleScheme:
		if !c.chain.hasEnsembleName(string(next.Data)) {
			log.Warn("closing a connection that is meant for another ensemble; check its addresses, and ensembleAuthName")
			next.code, next.last = proto.BadArguments, true
		}
	case !c.who.HasRoomFor(next.Path, next.Data):
		log.Warn("closing a connection: its digest identities pass the limit; spread them over several sessions", "bytes", auth.MaxDigestBytes)
		next.code, next.last = proto.AuthFailed, true
	case !c.who.Authenticate(next.Path, next.Data):
		log.Warn("closing a connection: unknown auth scheme", "scheme", fmt.Sprintf("%.100s", next.Path))
		next.code, next.last = proto.AuthFailed, true
	default:
		c.loggedIn()
	}
}

// hasEnsembleName reports whether a client that looks for the ensemble of this name may stay.
func (c *Chain) hasEnsembleName(name string) bool {
	switch names := c.cfg.Auth.EnsembleNames; {
	case name == "" || names == nil:
		c.metrics.EnsembleNamesUnchecked.Add(1)
	case slices.Contains(names, name):
		c.metrics.EnsembleNamesRight.Add(1)
	default:
		c.metrics.EnsembleNamesWrong.Add(1)
		return false
	}
	return true
}
