// Package ratelimit enforces the rate quotas on one server. It says when a request may run, and never refuses one.
//
// Invariants: a connection has at most one request that is charged and has not run, so those that
// share a quota take turns. Any change of the quotas ends every wait.
package ratelimit

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/paddock-zk/paddock/internal/ratequota"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// maxProofs is how many passwords of one user are told apart.
const maxProofs = 256

// Limiter holds a server's quotas. Its zero value has none. It is safe for concurrent use, with one caller of Set at a time.
type Limiter struct {
	table  atomic.Pointer[table] // Nil while there is no quota.
	origin time.Time
}

// table is one set of quotas. It never changes.
type table struct {
	origin   time.Time
	replaced context.Context
	replace  context.CancelFunc

	rules       map[ratequota.Subject]*rule
	networks    map[netip.Prefix]*rule
	paths       tree.Roots
	sortedPaths []string
}

type rule struct {
	ratequota.Quota
	shared *buckets
	// byProof is for an identity. Anyone can claim a digest's user, so only those with one password share buckets.
	byProof *lru.Cache[string, *buckets]
}

// Set replaces the quotas. One that stays the same keeps its debts.
func (l *Limiter) Set(quotas []ratequota.Quota) {
	old := l.table.Load()
	if old != nil {
		defer old.replace()
	} else {
		old, l.origin = new(table), time.Now().Add(-allowance) // A new bucket is then full.
	}
	if len(quotas) == 0 {
		l.table.Store(nil)
		return
	}
	t := &table{origin: l.origin, rules: map[ratequota.Subject]*rule{}, networks: map[netip.Prefix]*rule{}}
	t.replaced, t.replace = context.WithCancel(context.Background())
	for _, q := range quotas {
		r := old.rules[q.Subject]
		if r == nil || r.Quota != q {
			r = &rule{Quota: q, shared: newBuckets(q)}
			r.byProof, _ = lru.New[string, *buckets](maxProofs) // It fails only on a size below one.
		}
		t.rules[q.Subject] = r
		if network, ok := q.Subject.Network(); ok {
			t.networks[network] = r
		} else if q.Subject.IsPath() {
			t.paths.Add(string(q.Subject))
			t.sortedPaths = append(t.sortedPaths, string(q.Subject))
		}
	}
	slices.Sort(t.sortedPaths)
	l.table.Store(t)
}

// bucketsOf returns those of the quotas on who's address and identities.
func (t *table) bucketsOf(who *auth.Principal) (all []*buckets) {
	for network, r := range t.networks {
		if network.Contains(who.Addr()) {
			all = append(all, r.shared)
		}
	}
	for login := range who.Logins() {
		if r := t.rules[ratequota.Subject(login.Name)]; r != nil {
			b := newBuckets(r.Quota)
			if known, ok, _ := r.byProof.PeekOrAdd(login.Proof, b); ok {
				b = known
			}
			all = append(all, b)
		}
	}
	return all
}

// pathsBelow returns those that have a quota, but for root itself.
func (t *table) pathsBelow(root string) []string {
	root = strings.TrimSuffix(root, "/")
	first, _ := slices.BinarySearch(t.sortedPaths, root+"/\x00")
	end, _ := slices.BinarySearch(t.sortedPaths, root+string('/'+1))
	return t.sortedPaths[first:end]
}
