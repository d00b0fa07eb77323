package member

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// abilities is what the other members can do. It outlasts their connections and this server's
// restarts, so one that is down weakens no password and withdraws no extension.
type abilities struct {
	mu sync.Mutex
	of map[int64]ensemble.Abilities
}

// The release that first checked passwords has the other abilities too, so one stored list serves for all.
var allAbilities = ensemble.Abilities{VerifiesPasswords: true, RunsExtensions: true, HandsOver: true, TakesAuthors: true}

func (a *abilities) load(stored string) {
	a.of = map[int64]ensemble.Abilities{}
	for field := range strings.FieldsSeq(stored) {
		if id, err := strconv.ParseInt(field, 10, 64); err == nil {
			a.of[id] = allAbilities
		}
	}
}

// inherit gives a member that remembers nothing, as after a wipe, what the others have learnt:
// a session gets a random password only once all members can check it. Their own word still counts for more.
func (a *abilities) inherit(members ensemble.Members, state *chain.State) {
	if !a.isEmpty() || !state.HasRandomPasswords() { // The state's lock comes before mu.
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range members {
		a.of[m.ID] = allAbilities
	}
}

func (a *abilities) isEmpty() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.of) == 0
}

// sort divides the other members by what each last said. One that has never spoken may be Apache.
func (a *abilities) sort(term ensemble.Term, isAble func(ensemble.Abilities) bool) (can, cannot []int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	members, said := term.Abilities()
	maps.Copy(a.of, said)
	for _, id := range members {
		if isAble(a.of[id]) {
			can = append(can, id)
		} else {
			cannot = append(cannot, id)
		}
	}
	return can, cannot
}

func verifiesPasswords(a ensemble.Abilities) bool { return a.VerifiesPasswords }

func (a *abilities) allVerify(term ensemble.Term) bool {
	_, cannot := a.sort(term, verifiesPasswords)
	return len(cannot) == 0
}

func (a *abilities) allTakeAuthors(term ensemble.Term) bool {
	_, cannot := a.sort(term, func(a ensemble.Abilities) bool { return a.TakesAuthors })
	return len(cannot) == 0
}

func (a *abilities) allVoters(term ensemble.Term, isAble func(ensemble.Abilities) bool) bool {
	active, _ := term.Membership()
	_, cannot := a.sort(term, isAble)
	return !slices.ContainsFunc(cannot, active.IsVoter)
}

// followAbilities runs for a term. It keeps the offer of extensions true, and says which members keep passwords guessable.
func (m *Member) followAbilities(ctx context.Context, term ensemble.Term, c *chain.Chain) {
	var told []int64
	for isOver := false; !isOver; {
		if isOver = base.Sleep(ctx, m.Config.Ensemble.Tick) != nil; !isOver {
			c.Features()
		}
		can, cannot := m.abilities.sort(term, verifiesPasswords)
		var stored []string
		for _, id := range can {
			stored = append(stored, strconv.FormatInt(id, 10))
		}
		m.storeIfServing(func() error {
			return m.Dir.SetVerifiers(strings.Join(stored, " "))
		})
		switch {
		case isOver || m.Config.Sessions.Passwords != config.RandomPasswords || slices.Equal(cannot, told):
		case len(cannot) > 0:
			m.Log.Warn("new sessions get Apache's guessable passwords, until these members have run this release of Paddock", "members", cannot)
		default:
			m.Log.Info("new sessions get random passwords")
		}
		told = cannot
	}
}
