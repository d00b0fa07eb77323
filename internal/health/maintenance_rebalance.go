package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"
)

// A client chooses its next server itself, perhaps a full one or the same again. So a rebalance
// goes in rounds, and gives up once they gain nothing.
const (
	maxRounds = 6
	// A second try reaches other clients, since a member ends its oldest connections.
	maxVainRounds = 2
	// returnTime outlasts the two seconds for which Java's client may pause before it connects again.
	returnTime = 3 * time.Second
	// A member may be above its share by one part in so many.
	slackParts = 20
)

// Balance is the outcome of a rebalance. Programs read its JSON.
type Balance struct {
	Members []Clients `json:"members"`
	Rounds  int       `json:"rounds"`
	Closed  int       `json:"closed"`
	IsEven  bool      `json:"even"`
	// Problem is why the members are not even.
	Problem string `json:"problem,omitempty"`
}

// Clients counts a member's connections. One that was left out has a problem instead.
type Clients struct {
	Source
	Before *int `json:"before,omitempty"`
	After  *int `json:"after,omitempty"`
}

// Print writes a table, and what came of the rounds.
func (b Balance) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "ID\tADDRESS\tBEFORE\tAFTER")
	var notes strings.Builder
	for _, m := range b.Members {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", cell(m.ID), text(m.Address), cell(m.Before), cell(m.After))
		if m.Problem != "" {
			fmt.Fprintf(&notes, "Left out %s: %s.\n", Member{ID: m.ID, Address: m.Address}.name(), text(m.Problem))
		}
	}
	verdict := "The members are even."
	if !b.IsEven {
		verdict = "The members are not even: " + b.Problem + "."
	}
	fmt.Fprintf(w, "\n%sClosed %s in %s. %s\n", &notes, english.Plural(b.Closed, "connection", ""), english.Plural(b.Rounds, "round", ""), verdict)
	return w.Flush()
}

// Rebalance evens out connections among the members that take clients. Each round is spread over the given time.
func (w Maintenance) Rebalance(ctx context.Context, over time.Duration) (b Balance, err error) {
	before, err := w.lookAtEnsemble(ctx)
	if err != nil {
		return b, err
	}
	now := before.those(Member.takesClients)
	if len(now) < 2 {
		return b, errors.New("fewer than two members take clients, so there is nothing to even out; 'paddock status' shows why")
	}
	for _, m := range now { // An empty order finds a wrong password before any client has been moved.
		if m.duties != nil {
			err = cmp.Or(err, w.order(ctx, m, Order{}))
		}
	}
	for least, vain := now.surplus(), 0; err == nil && b.Problem == "" && now.surplus() > 0; {
		last := now
		now, err = w.moveSurplus(ctx, last, over)
		closed := now.dismissedSince(last)
		if vain++; now.surplus() < least {
			least, vain = now.surplus(), 0
		}
		b.Rounds, b.Closed = b.Rounds+1, b.Closed+closed
		switch {
		case closed > 0 && last.clients()-now.clients() > closed/2:
			b.Problem = "most of those clients have not come back, so no more were moved"
		case now.surplus() == 0:
		case closed == 0:
			b.Problem = "the rest cannot be moved, as they are ClickHouse's, have local sessions, or are on Apache ZooKeeper or an earlier release"
		case vain == maxVainRounds:
			b.Problem = "clients come back to the same members; give each client the addresses of all"
		case b.Rounds == maxRounds:
			b.Problem = "clients choose their next server themselves; run this again to get closer"
		}
	}
	b.Members, b.IsEven = countClients(before, now), b.Problem == ""
	return b, cmp.Or(ctx.Err(), err)
}

// moveSurplus is one round. It returns the members that take clients, once those have come back.
func (w Maintenance) moveSurplus(ctx context.Context, last roster, over time.Duration) (roster, error) {
	share := last.share()
	for _, m := range last {
		if m.duties != nil && m.clients() > share {
			if err := w.order(ctx, m, Order{Dismiss: m.clients() - share, Over: over}); err != nil {
				return last, err
			}
		}
	}
	w.lookUntil(ctx, w.patience(over), func(now roster) bool {
		return len(now.those(func(m Member) bool { return m.duties != nil && m.duties.IsDismissing })) == 0
	})
	now := w.lookUntil(ctx, returnTime, func(now roster) bool { return now.those(Member.takesClients).clients() >= last.clients() })
	if now = now.those(Member.takesClients); len(now) != len(last) {
		return last, errors.New("a member has come or gone meanwhile; run this again once 'paddock status' is steady")
	}
	return now, nil
}

func countClients(before, after roster) (all []Clients) {
	for _, m := range before {
		counts := Clients{Source: Source{ID: m.ID, Address: m.Address}}
		if now := after.counterpart(m); m.takesClients() && now.Role != "" {
			counts.Before, counts.After = new(m.clients()), new(now.clients())
		} else {
			counts.Problem = cmp.Or(m.Problem, "it takes no clients")
		}
		all = append(all, counts)
	}
	return all
}

func (r roster) counterpart(of Member) Member {
	return r.first(func(m Member) bool { return m.name() == of.name() })
}

// clients is rough for a server that counts only connections of all kinds.
func (m Member) clients() int {
	if m.duties == nil {
		return int(*m.Connections)
	}
	return m.duties.Clients
}

func (r roster) clients() (total int) {
	for _, m := range r {
		total += m.clients()
	}
	return total
}

func (r roster) share() int { return (r.clients() + len(r) - 1) / len(r) }

// surplus is how many connections are too many where they are.
func (r roster) surplus() (total int) {
	most := r.share() + r.share()/slackParts
	for _, m := range r {
		total += max(m.clients()-most, 0)
	}
	return total
}

func (r roster) dismissedSince(last roster) (total int) {
	for _, m := range r {
		if was := last.counterpart(m); m.duties != nil && was.duties != nil {
			total += max(m.duties.Dismissed-was.duties.Dismissed, 0)
		}
	}
	return total
}
