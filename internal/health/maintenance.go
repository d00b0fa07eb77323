package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// This file holds what the commands for planned work share. Each looks at all members, refuses what
// would fail or do harm, gives an order, and looks again until that has taken effect.

const (
	// Briskly, as the time over which connections are ended, leaves the pace to the member. It takes at most MaxBriskSpread.
	Briskly time.Duration = -1
	// MaxBriskSpread is reached only by a member with very many connections.
	MaxBriskSpread = 10 * time.Second
	maxSpread      = time.Hour

	lookInterval = 25 * time.Millisecond
)

// Order is a superuser's to one member. It asks for one thing.
type Order struct {
	// Member is whom the order is for, since an address may lead to another.
	Member   int64  `json:"member"`
	HandOver *int64 `json:"handOver,omitempty"`
	Undrain  bool   `json:"undrain,omitempty"`
	// These two go on after the answer, for as long as [Duties.IsDismissing].
	Drain   bool          `json:"drain,omitempty"`
	Dismiss int           `json:"dismiss,omitempty"` // How many connections to end.
	Over    time.Duration `json:"overNs,omitempty"`
}

// Duties is a member's part in its ensemble. One that does not tell of it takes no [Order].
type Duties struct {
	ID           int64 `json:"id"`
	Priority     int32 `json:"priority"`
	LeaderServes bool  `json:"leaderServes"`
	Clients      int   `json:"clients"`   // Connections that have sessions.
	Dismissed    int   `json:"dismissed"` // By all finished orders since it started.
	IsDismissing bool  `json:"dismissing"`
}

// Maintenance does planned work on an ensemble.
type Maintenance struct {
	Survey
	// Members lists them. A member that does the work lists itself afresh, with its role filled in.
	Members func() []Member
	// Obey takes the orders for that member, whose id is Self. It is nil in a command.
	Obey func(Order) error
	Self int64
}

// ParseMemberID reads the N of server.N.
func ParseMemberID(text string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || id < 0 {
		return 0, fmt.Errorf("%.40q is no member's id; give a number, as 'paddock status' shows under ID", text)
	}
	return id, nil
}

// ParseSpread reads the time over which connections are ended.
func ParseSpread(text string) (time.Duration, error) {
	over, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || over < 0 || over > maxSpread {
		return 0, errors.New("give a time from 0s to 1h, with its unit, as in 30s")
	}
	return over, nil
}

// roster is the members at one moment.
type roster []Member

func (w Maintenance) look(ctx context.Context) roster {
	all := roster(w.Run(ctx, w.Members()).Members)
	for i, m := range all {
		if m.ID == nil && m.duties != nil {
			all[i].ID = &m.duties.ID
		}
	}
	return all
}

// lookUntil returns its last look, whether or not that has passed.
func (w Maintenance) lookUntil(ctx context.Context, patience time.Duration, passes func(roster) bool) roster {
	for deadline := time.Now().Add(patience); ; {
		all := w.look(ctx)
		if passes(all) || time.Now().After(deadline) || base.Sleep(ctx, lookInterval) != nil {
			return all
		}
	}
}

// lookAtEnsemble fails unless some member leads.
func (w Maintenance) lookAtEnsemble(ctx context.Context) (roster, error) {
	all := w.look(ctx)
	var problems strings.Builder
	for _, m := range all {
		switch m.Role {
		case roleLeader:
			return all, nil
		case "standalone":
			return nil, fmt.Errorf("%s is a standalone server, which has no other to take its clients or the lead; this is for an ensemble", m.name())
		case "replica":
			return nil, fmt.Errorf("%s is a read replica, and no member of an ensemble; give a member's address or settings", m.name())
		}
		fmt.Fprintf(&problems, "\n  %s: %s", m.name(), m.condition())
	}
	return nil, fmt.Errorf("no leader answers, so there is no quorum or the leader is out of reach; "+
		"start the members that are down, or check the addresses:%s", &problems)
}

func (w Maintenance) order(ctx context.Context, m Member, order Order) (err error) {
	if order.Member = *m.ID; w.isSelf(m) {
		err = w.Obey(order)
	} else {
		_, err = w.call(ctx, m.Address, Call{Order: &order})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", m.name(), err)
	}
	return nil
}

// patience is how long a member may take to end its connections.
func (w Maintenance) patience(over time.Duration) time.Duration {
	if over == Briskly {
		over = MaxBriskSpread
	}
	return over + w.Timeout
}

func (w Maintenance) isSelf(m Member) bool { return w.Obey != nil && m.is(w.Self) }

func (r roster) those(fits func(Member) bool) roster {
	return slices.DeleteFunc(slices.Clone(r), func(m Member) bool { return !fits(m) })
}

// first returns a member with no role if none fits.
func (r roster) first(fits func(Member) bool) Member { return append(r.those(fits), Member{})[0] }

func (r roster) member(id int64) Member { return r.first(func(m Member) bool { return m.is(id) }) }

func (r roster) leader() Member { return r.first(func(m Member) bool { return m.Role == roleLeader }) }

// find fails unless that member takes orders.
func (r roster) find(id int64) (Member, error) {
	m := r.member(id)
	if m.Role != "" {
		return m, m.checkTakesOrders()
	}
	var names []string
	for _, m := range r {
		names = append(names, m.name())
	}
	return m, fmt.Errorf("there is no server %d; the members are %s", id, strings.Join(names, ", "))
}

// isBackTo reports whether an election is over for all that served before it.
func (r roster) isBackTo(before roster) bool {
	return len(r.those(Member.serves)) >= len(before.those(Member.serves))
}

func (m Member) is(id int64) bool { return m.ID != nil && *m.ID == id }

func (m Member) name() string {
	if m.ID == nil {
		return text(m.Address)
	}
	return fmt.Sprint("server ", *m.ID)
}

func (m Member) condition() string { return text(cmp.Or(m.Problem, "it is "+m.Role)) }

func (m Member) votes() bool { return m.Role == roleLeader || m.Role == "follower" }

func (m Member) serves() bool { return m.votes() || m.Role == "observer" }

func (m Member) servesAsLeader() bool { return m.duties == nil || m.duties.LeaderServes }

func (m Member) takesClients() bool {
	return m.serves() && !m.IsDrained && (m.Role != roleLeader || m.servesAsLeader())
}

func (m Member) checkTakesOrders() error {
	switch {
	case !m.serves():
		return fmt.Errorf("%s does not serve (%s); try again once 'paddock status' shows it ready", m.name(), m.condition())
	case !isPaddock(m.Version):
		return fmt.Errorf("%s runs Apache ZooKeeper, which cannot do this; restart it instead, or move it to Paddock first", m.name())
	case m.duties == nil:
		return fmt.Errorf("%s runs an earlier release of Paddock, which cannot do this; restart it instead, or upgrade it first", m.name())
	}
	return nil
}
