package health

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Drain is the outcome of a drain, or of its undoing. Programs read its JSON.
type Drain struct {
	Member    int64 `json:"member"`
	IsDrained bool  `json:"drained"`
	Closed    int   `json:"closed"`
	Leads     bool  `json:"leads"`
}

// Print writes a sentence or two.
func (d Drain) Print(out io.Writer) error {
	text := fmt.Sprintf("Server %d takes clients.\n", d.Member)
	if d.IsDrained {
		text = fmt.Sprintf("Server %d is drained, and has closed %s. It takes clients again after a restart, or 'paddock drain %[1]d --undo'.\n",
			d.Member, english.Plural(d.Closed, "connection", ""))
	}
	if d.IsDrained && d.Leads {
		text += "It still leads, until a follower can take over.\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

// Drain returns once a member has no clients. The member goes on with that if ctx ends first.
func (w Maintenance) Drain(ctx context.Context, id int64, over time.Duration) (Drain, error) {
	before, err := w.lookAtEnsemble(ctx)
	if err != nil {
		return Drain{}, err
	}
	m, err := before.find(id)
	if err != nil {
		return Drain{}, err
	}
	if !m.IsDrained && !before.canSpare(m) {
		return Drain{}, fmt.Errorf("no other member would take the clients of %s; start another, or run 'paddock drain ID --undo' for one", m.name())
	}
	if err := w.order(ctx, m, Order{Drain: true, Over: over}); err != nil {
		return Drain{}, err
	}
	now := w.lookUntil(ctx, w.patience(over), func(now roster) bool { return now.member(id).isAtRest() && now.isBackTo(before) }).member(id)
	switch {
	case ctx.Err() != nil || !now.isAtRest():
		return Drain{}, fmt.Errorf("%s has begun to drain, but has not been seen to finish; run this again to go on waiting, or with --undo", m.name())
	case !now.IsDrained:
		return Drain{}, fmt.Errorf("%s takes clients again: it has restarted, or somebody has undone the drain", m.name())
	}
	return Drain{Member: id, IsDrained: true, Closed: now.duties.Dismissed - m.duties.Dismissed, Leads: now.Role == roleLeader}, nil
}

// Undrain has a member take clients again.
func (w Maintenance) Undrain(ctx context.Context, id int64) (Drain, error) {
	all, err := w.lookAtEnsemble(ctx)
	if err != nil {
		return Drain{}, err
	}
	m, err := all.find(id)
	if err != nil {
		return Drain{}, err
	}
	return Drain{Member: id, Leads: m.Role == roleLeader}, w.order(ctx, m, Order{Undrain: true})
}

// canSpare reports whether clients would have somewhere to go, even once another has taken m's lead.
func (r roster) canSpare(m Member) bool {
	others := r.those(func(other Member) bool { return !other.is(*m.ID) && other.takesClients() })
	if len(others) == 1 && m.Role == roleLeader && others[0].votes() {
		return others[0].servesAsLeader()
	}
	return len(others) > 0
}

func (m Member) isAtRest() bool { return m.duties != nil && !m.duties.IsDismissing }
