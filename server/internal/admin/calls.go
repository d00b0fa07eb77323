package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/status"
)

// This file answers the calls that "paddock top", "paddock session", "paddock drain" and their like, and other members, make on the client port.

const (
	maxCallBytes  = 16 << 10
	lookUpTimeout = time.Second
)

var (
	errNotSuper = errors.New("only a superuser may do that; give --auth digest:USER:PASSWORD. To make one, " +
		"set DigestAuthenticationProvider.superDigest on each member, as 'Superusers' in docs/security.md shows")
	errNoLogin  = errors.New("it requires a login; give a superuser's password")
	errOutsider = errors.New("it shows sessions only to a superuser and to the members' machines; " +
		"give a superuser's password, or add cons to 4lw.commands.whitelist")
)

// Calls answers for one server.
type Calls struct {
	*status.Reporter
	Admin  *Server
	Orders *Orders
	Log    *slog.Logger
}

// Answer is a [port.FourLetterWords] that leaves all words but [health.CallWord] to the reporter.
func (c Calls) Answer(word string, rest io.Reader, who *auth.Principal) (port.Answer, bool) {
	if word != health.CallWord {
		return c.Reporter.Answer(word, rest, who)
	}
	return func(out io.Writer) { c.send(out, rest, who) }, true
}

func (c Calls) send(out io.Writer, rest io.Reader, who *auth.Principal) {
	end := func() {}
	answer, err := c.answer(rest, who, func() (err error) {
		if err = c.admit(who); err == nil {
			end, err = c.BeginPage(who)
		}
		return err
	})
	defer end()
	if err != nil {
		answer = health.Answer{Error: err.Error()}
	}
	text, err := json.Marshal(answer)
	if err != nil {
		c.Log.Error("could not encode an answer", "error", err)
	}
	_, _ = out.Write(text) // The port deals with errors.
}

// answer calls beginPage before it makes one that can be large.
func (c Calls) answer(rest io.Reader, who *auth.Principal, beginPage func() error) (answer health.Answer, err error) {
	var call health.Call
	if json.NewDecoder(io.LimitReader(rest, maxCallBytes)).Decode(&call) != nil {
		return answer, errors.New("the call is malformed or too long")
	}
	for _, credential := range call.Digests {
		who.Authenticate("digest", credential) // With that scheme off, it proves nothing.
	}
	switch serving := c.Serving(); {
	case serving == nil:
		err = errors.New("it does not serve")
	case (call.CloseSession != nil || call.Order != nil) && !who.IsSuper():
		err = errNotSuper
	case call.Order != nil:
		err = c.Orders.obey(*call.Order, who)
	case call.CloseSession != nil:
		answer.Closed, err = closeSession(serving, int64(*call.CloseSession), who, c.Log)
	case call.Status:
		answer.Status = c.Orders.Status(serving.State().Applied(), c.Admin.ConsoleURL())
	case call.Membership:
		if err = c.admit(who); err == nil {
			answer.Membership, err = c.membership(serving, who)
		}
	case call.Session != nil:
		if err = c.admit(who); err == nil {
			answer.Session = SessionState(c.Port, serving, *call.Session)
		}
	case call.Watchers != nil:
		if err = beginPage(); err == nil {
			answer.Watchers, err = Watchers(c.Port, serving, who, *call.Watchers)
		}
	case call.Usage == nil:
		err = errors.New("it does not know that call; upgrade it")
	default:
		if err = errors.Join(call.Usage.Check(), beginPage()); err == nil {
			answer.Usage = serving.Usage(who, *call.Usage)
		}
	}
	return answer, err
}

// membership is the one in force, and not the znode's data, which a client may have written. The caller sends its passwords there.
func (c Calls) membership(serving *chain.Chain, who *auth.Principal) (string, error) {
	if _, _, code := serving.Browse(who, tree.ConfigPath); code != proto.OK {
		return "", errors.New("you may not read " + tree.ConfigPath)
	}
	if m := c.Member(); m != nil {
		return m.Peer.Status().Membership.Text(), nil
	}
	return "", nil
}

// admit keeps sessions from the clients that an operator has not let list them.
func (c Calls) admit(who *auth.Principal) error {
	switch words := c.Config.Network.AllowedWords; {
	case who.IsSuper():
		return nil
	case !who.MayBeServed():
		return errNoLogin
	case slices.Contains(words, "cons") || slices.Contains(words, "*") || who.Addr().IsLoopback():
		return nil
	case c.Member() != nil && hasHostAt(c.Member().Peer.Status().Membership.Members, who.Addr()):
		return nil
	}
	return errOutsider
}

func hasHostAt(members ensemble.Members, addr netip.Addr) bool {
	ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
	defer cancel()
	isAt := func(host string) bool {
		found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // A name that is not found admits nobody.
		return slices.ContainsFunc(found, func(a netip.Addr) bool { return a.Unmap().WithZone("") == addr })
	}
	return slices.ContainsFunc(members, func(member ensemble.Member) bool {
		return slices.ContainsFunc(append(hostsOf(member), member.ClientHost), isAt)
	})
}

// closeSession is for a superuser. It reports false if this server knows no such session.
func closeSession(serving *chain.Chain, id int64, who *auth.Principal, log *slog.Logger) (closed bool, err error) {
	if err = serving.Expire(id, who); errors.Is(err, chain.ErrNoSession) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	log.Warn("closed a session for a superuser", "session", zxid.Hex(id), "client", who.Addr().String())
	return true, nil
}
