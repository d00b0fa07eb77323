package ratelimit

import (
	"context"
	"time"

	"github.com/paddock-zk/paddock/internal/ratequota"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// Account is one connection's standing with the quotas. Only its Reach must be set.
// [Account.Wait] may run beside [Account.ChargeReply]; no other two calls may overlap.
type Account struct {
	// Reach tells what an extension will take of the znodes at or below path, besides what its request and its reply show.
	Reach func(op *proto.Request, path string) (requests, bytes int)

	table *table // Nil if no quota binds the connection.
	own   []*buckets
	seen  *table        // The one that those two were made from.
	now   time.Duration // As of the last Refresh, since the table's origin.

	// The charges for the next request, if it has had to wait, and when its turn comes.
	charges []charge
	turn    time.Time
	reached int      // Quotas, since TakeReached.
	prepaid []charge // For the next request, before all of it was known.
}

// Refresh must come before each run of calls to Admit. With no quota set it is one atomic load.
func (a *Account) Refresh(l *Limiter, who *auth.Principal) {
	if t := l.table.Load(); t != a.seen {
		a.adopt(t, who)
	} else if a.table != nil {
		a.now = time.Since(t.origin)
	}
}

// LoggedIn follows a change of who's identities.
func (a *Account) LoggedIn(who *auth.Principal) { a.adopt(a.seen, who) }

func (a *Account) adopt(t *table, who *auth.Principal) {
	a.refund()
	a.table, a.own, a.seen = nil, nil, t
	if t == nil || who.IsSuper() { // The operator must be able to lift any quota.
		return
	}
	if a.own = t.bucketsOf(who); a.own != nil || !t.paths.IsEmpty() {
		a.table, a.now = t, time.Since(t.origin)
	}
}

// IsBound reports whether any quota could slow the connection.
func (a *Account) IsBound() bool { return a.table != nil }

// Admit charges a request of size bytes, on an account that is bound. If it reports false,
// the caller must [Account.Wait], and then offer the same request again.
func (a *Account) Admit(req *proto.Request, size int) bool {
	if !a.charge(req, size) {
		return false
	}
	a.charges = a.charges[:0]
	return true
}

// Prepay is Admit for the beginning of a request. Admit must follow, and waits for none of the same quotas again.
func (a *Account) Prepay(req *proto.Request, size int) bool {
	if !a.charge(req, size) {
		return false
	}
	a.charges, a.prepaid = nil, a.charges
	return true
}

func (a *Account) charge(req *proto.Request, size int) (isItsTurn bool) {
	if len(a.charges) > 0 {
		return a.turn.IsZero()
	}
	a.list(req, size)
	refund(a.prepaid)
	var turn time.Duration
	for _, c := range a.charges {
		its := max(c.to.requests.take(c.requests, a.now), c.to.bytes.take(c.bytes, a.now))
		if indexOf(a.prepaid, c.to) < 0 {
			turn = max(turn, its)
		}
	}
	if a.prepaid = nil; turn > a.now {
		a.turn = a.table.origin.Add(turn)
	}
	return a.turn.IsZero()
}

func (a *Account) list(req *proto.Request, size int) {
	for _, b := range a.own {
		a.charges = append(a.charges, charge{b, max(len(req.Parts), 1), size})
	}
	for op, size := range req.Operations(size) {
		var requests, bytes int
		if op.Op == proto.OpRemoveRecursive || op.Op == proto.OpListRecursive || op.WithData {
			requests, bytes = a.listReach(op)
		}
		for path := range a.table.paths.Covering(op.Path) {
			if r := a.table.onPath(path); r != nil {
				a.add(r.shared, 1+requests, size+bytes)
			}
		}
	}
}

// listReach keeps an operation on a whole subtree from passing the quotas inside that. It returns what it takes in all.
func (a *Account) listReach(op *proto.Request) (requests, bytes int) {
	below := a.table.pathsBelow(op.Path)
	a.reached += len(below)
	for _, path := range below {
		if requests, bytes := a.Reach(op, path); requests > 0 {
			a.add(a.table.onPath(path).shared, requests, bytes)
		}
	}
	requests, bytes = a.Reach(op, op.Path)
	for _, b := range a.own {
		a.add(b, requests, bytes)
	}
	return requests, bytes
}

// TakeReached returns how many quotas below its requests' paths the account has had to look at since the last call.
func (a *Account) TakeReached() (quotas int) {
	quotas, a.reached = a.reached, 0
	return quotas
}

// add keeps one charge for each quota, or a multi would wait behind its own parts.
func (a *Account) add(to *buckets, requests, bytes int) {
	i := indexOf(a.charges, to)
	if i < 0 {
		i, a.charges = len(a.charges), append(a.charges, charge{to: to})
	}
	a.charges[i].requests += requests
	a.charges[i].bytes += bytes
}

// onPath takes any text that a client has sent as a path.
func (t *table) onPath(path string) *rule {
	if s := ratequota.Subject(path); s.IsPath() {
		return t.rules[s]
	}
	return nil
}

// Wait calls pause with a channel that closes when the request's turn comes, or the quotas change.
// If pause reports false, the request will never run, and its charges go back to those who share them.
func (a *Account) Wait(pause func(until <-chan struct{}) bool) bool {
	ctx, cancel := context.WithDeadline(a.table.replaced, a.turn)
	defer cancel()
	if !pause(ctx.Done()) {
		a.refund()
		return false
	}
	a.turn = time.Time{} // If the quotas have changed, Refresh has it charged afresh.
	return true
}

func (a *Account) refund() {
	refund(a.charges)
	refund(a.prepaid)
	a.charges, a.prepaid, a.turn = nil, nil, time.Time{}
}

// ChargeReply charges the bytes that answer an operation on path, on an account that is bound. Later requests wait for them.
func (a *Account) ChargeReply(path string, bytes int) {
	for _, b := range a.own {
		b.bytes.take(bytes, a.now)
	}
	for path := range a.table.paths.Covering(path) {
		if r := a.table.onPath(path); r != nil {
			r.shared.bytes.take(bytes, a.now)
		}
	}
}
