package status

import (
	"errors"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// This file answers Keeper's words that move the lead. As there, the answer does not wait for the outcome.

// handOverGap keeps words, which carry no login, from stalling the ensemble with one hand-over after another.
const handOverGap = time.Second

type handOverTurns struct {
	sync.Mutex
	last time.Time
}

func (r *Reporter) rqld(serving *chain.Chain, who *auth.Principal) string {
	var err error
	switch _, mode := r.peer(); {
	case mode == "leader" || mode == "standalone":
	case mode != "follower":
		err = errors.New("only a follower can take the lead")
	case r.Port.IsDraining():
		err = errors.New("this member is drained")
	default:
		err = r.handOver(serving, r.Config.Ensemble.ID, "rqld", who)
	}
	return keeperVerdict("leadership request", err)
}

func (r *Reporter) ydld(serving *chain.Chain, who *auth.Principal) string {
	var err error
	switch _, mode := r.peer(); mode {
	case "standalone":
		err = errors.New("a standalone server has no follower")
	case "leader":
		err = r.handOver(serving, ensemble.AnyVoter, "ydld", who)
	}
	return keeperVerdict("yield leadership request", err)
}

// keeperVerdict begins with Keeper's words, which scripts match.
func keeperVerdict(request string, err error) string {
	if err != nil {
		return "Failed to send " + request + " to leader. The cause is that " + err.Error() + ".\n"
	}
	return "Sent " + request + " to leader."
}

// handOver waits its turn. The gap also counts from the term's start, so it holds across members.
func (r *Reporter) handOver(serving *chain.Chain, to int64, word string, who *auth.Principal) error {
	errTooSoon := errors.New("the lead moves at most once a second; try again")
	if !r.handOvers.TryLock() {
		return errTooSoon
	}
	defer r.handOvers.Unlock()
	term := serving.Stats()
	time.Sleep(min(handOverGap-min(clock.Since(term.Began), time.Since(r.handOvers.last)), handOverGap))
	if now := r.Serving(); now == nil || now.Stats().EpochStart != term.EpochStart {
		return errTooSoon
	}
	r.handOvers.last = time.Now()
	r.Member().Log.Warn("asking for a change of leader", "word", word, "client", who.Addr().String())
	return r.Member().Peer.HandOver(to)
}
