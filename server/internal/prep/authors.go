package prep

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// authors decides which transactions carry a trailer, so that [txn.Authors] can name the author of each.
type authors struct {
	last     txn.Header
	isPaused bool             // For this run.
	named    map[int64]author // By session, in this run.
}

type author struct {
	proofs  []ensemble.Identity
	trailer string // Empty if the author is unknown.
}

// naming is how a transaction comes by its author.
type naming int

const (
	unnamed  naming = iota
	named           // By its own trailer or an earlier one. Only with a digest does it inherit that, so even a refusal has one.
	replaced        // Its session had another author earlier in the run. It has no digest, so it can never inherit that one.
)

// nameAuthor gives x a trailer if it needs one. It must see every transaction.
func (p *Prep) nameAuthor(x *txn.Txn, proofs []ensemble.Identity) naming {
	a := &p.authors
	if a.named == nil || !x.Continues(&a.last) {
		a.named, a.isPaused = make(map[int64]author, len(a.named)), p.MayNameAuthors != nil && !p.MayNameAuthors()
	}
	if a.last = x.Header; a.isPaused || x.Session == 0 {
		return unnamed
	}
	current := a.named[x.Session]
	before := current.trailer
	if !isSame(proofs, current.proofs) {
		if current = (author{proofs: proofs}); len(proofs) > 0 {
			current.trailer = new(auth.Author(proofs)).Trailer()
		}
		a.named[x.Session] = current
	}
	if current.trailer != before || !p.cfg.Digest {
		x.Author = current.trailer
	}
	switch {
	case before != "" && current.trailer != before:
		return replaced
	case current.trailer != "":
		return named
	}
	return unnamed
}

// isSame seldom has to read the proofs, since a connection's writes share one slice.
func isSame(a, b []ensemble.Identity) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

// forget is for a transaction that can carry no trailer. Readers forget the session's author there too.
func (a *authors) forget(session int64) { delete(a.named, session) }
