package admin

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/status"
)

const surveyTimeout = 2 * time.Second

// Members returns how to ask the others on their client ports, and all members, with this one's details filled in.
func Members(r *status.Reporter, serving *chain.Chain) (survey health.Survey, members []health.Member) {
	survey.Timeout = surveyTimeout
	_, port, isSecurePort := r.Config.CommandPort()
	if isSecurePort {
		survey.Dialer.TLS = r.Port.TLS()
	}
	self := r.Self(serving.Stats())
	if m := r.Member(); m != nil {
		members = survey.Members(m.Peer.Status().Membership.Members, port)
	}
	if i := slices.IndexFunc(members, func(m health.Member) bool { return *m.ID == *self.ID }); i >= 0 {
		self.Address = cmp.Or(members[i].Address, r.Port.String())
		members[i] = self
	} else {
		self.Address = r.Port.String()
		members = append(members, self)
	}
	return survey, members
}

// MembersAsCaller is [Members] for calls that carry r's password, where that is safe.
func MembersAsCaller(r *http.Request, reporter *status.Reporter, serving *chain.Chain) (health.Survey, []health.Member) {
	survey, members := Members(reporter, serving)
	if password, ok := digestOf(r); ok {
		isPrivate := survey.Dialer.TLS != nil
		survey.Digests = func(addr string) [][]byte {
			if isPrivate || mayGoInClear(r, addr) {
				return [][]byte{password}
			}
			return nil
		}
	}
	return survey, members
}

// mayGoInClear reports whether r's password may go to addr without TLS: if it stays on this machine, or has crossed the network so already.
func mayGoInClear(r *http.Request, addr string) bool {
	to, _ := netip.ParseAddrPort(addr) // A name is taken for another machine's.
	from := CallerOf(r).From
	return to.Addr().IsLoopback() || r.TLS == nil && from.IsValid() && !from.IsLoopback()
}
