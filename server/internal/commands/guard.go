package commands

import (
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/dn"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// This file decides who may take a snapshot or restore one, and how often.

// authorize passes a client that the root's ACL grants every permission.
func (r *request) authorize() error {
	header := r.http.Header.Get("Authorization")
	if header == "" {
		return failure{http.StatusUnauthorized, "Auth info is missing for the command"}
	}
	who := r.authenticate(header)
	if who == nil {
		return failure{http.StatusUnauthorized, "Not authenticated"}
	}
	root := r.serving.State().RootACL()
	for _, permission := range []int32{acl.Read, acl.Write, acl.Create, acl.Delete, acl.Admin} {
		if !who.May(root, permission) { // One at a time, as May is content with any of several.
			return failure{http.StatusForbidden, "Not authorized"}
		}
	}
	return nil
}

// authenticate returns the one identity that header asks for, or nil.
func (r *request) authenticate(header string) *auth.Principal {
	scheme, credential, _ := strings.Cut(header, " ")
	who := auth.NewPrincipal(&r.Config.Auth, netip.Addr{})
	switch scheme {
	case "ip": // The socket's address: a header can say anything.
		if peer, err := netip.ParseAddrPort(r.http.RemoteAddr); err == nil {
			return auth.NewPrincipal(&r.Config.Auth, peer.Addr())
		}
	case "digest":
		if credential != "" && who.Authenticate(scheme, []byte(credential)) {
			return who
		}
	case "x509":
		if cert := r.Admin.ClientCertificate(r.http); cert != nil && r.Config.Auth.X509.Enabled {
			if subject, err := dn.Format(cert.RawSubject); err == nil {
				who.Certified(subject)
				return who
			}
		}
	}
	return nil
}

// turns lets a command run once at a time, and once an interval.
type turns struct {
	mu      sync.Mutex
	running bool
	next    time.Time
}

// takeTurn returns a function that ends the turn. One that was not spent leaves
// the next caller free to go at once.
func (r *request) takeTurn(t *turns) (end func(spent bool), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.running {
		return nil, failure{http.StatusTooManyRequests, "The last one is still running: try again after it"}
	}
	if now.Before(t.next) {
		seconds := int(t.next.Sub(now).Seconds()) + 1
		r.reply.Header().Set("Retry-After", strconv.Itoa(seconds))
		return nil, failure{http.StatusTooManyRequests,
			fmt.Sprintf("The last one was too recent: try again in %d s, or lower admin.rateLimiterIntervalInMS", seconds)}
	}
	t.running = true
	return func(spent bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.running = false
		if spent {
			t.next = now.Add(r.Config.Admin.RateInterval)
		}
	}, nil
}
