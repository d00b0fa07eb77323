package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Transfer is a change of leader. Programs read its JSON.
type Transfer struct {
	From   int64 `json:"from"`
	Leader int64 `json:"leader"`
}

// Print writes a sentence.
func (t Transfer) Print(out io.Writer) (err error) {
	if t.From == t.Leader {
		_, err = fmt.Fprintf(out, "Server %d leads already.\n", t.Leader)
	} else {
		_, err = fmt.Fprintf(out, "Server %d has taken the lead from server %d.\n", t.Leader, t.From)
	}
	return err
}

// TransferLead passes the lead to a voter, or to [ensemble.AnyVoter].
func (w Maintenance) TransferLead(ctx context.Context, to int64) (Transfer, error) {
	before, err := w.lookAtEnsemble(ctx)
	if err != nil {
		return Transfer{}, err
	}
	asked := before.leader()
	if err := asked.checkTakesOrders(); err != nil {
		return Transfer{}, fmt.Errorf("the leader cannot hand over: %w", err)
	}
	if err := before.checkSuccessor(to); err != nil {
		return Transfer{}, err
	}
	if self := before.first(w.isSelf); self.votes() { // It tells the leader itself, so no password need travel.
		asked = self
	}
	if err := w.order(ctx, asked, Order{HandOver: &to}); err != nil {
		return Transfer{}, err
	}
	leader := w.lookUntil(ctx, w.Timeout, func(now roster) bool { return now.isBackTo(before) && now.leader().ID != nil }).leader()
	if leader.ID == nil {
		return Transfer{}, errors.New("the lead has been passed on, but no leader answers now; 'paddock status' shows why")
	}
	return Transfer{From: *before.leader().ID, Leader: *leader.ID}, nil
}

func (r roster) checkSuccessor(to int64) error {
	fit := r.those(func(m Member) bool { return m.votes() && m.duties != nil && !m.IsDrained })
	slices.SortStableFunc(fit, func(a, b Member) int { return cmp.Compare(b.duties.Priority, a.duties.Priority) })
	next := fit.first(func(m Member) bool { return m.Role != roleLeader })
	if to != ensemble.AnyVoter {
		var err error
		if next, err = r.find(to); err != nil {
			return err
		}
	}
	switch {
	case next.Role == roleLeader:
		return nil
	case next.Role == "":
		return errors.New("no follower can take the lead: each is down, is drained, or runs Apache ZooKeeper or an earlier release; see 'paddock status'")
	case !next.votes():
		return fmt.Errorf("%s is an observer, which cannot lead; name a voter", next.name())
	case next.IsDrained:
		return fmt.Errorf("%s is drained, so it takes no lead; run 'paddock drain %d --undo' first", next.name(), *next.ID)
	case fit[0].duties.Priority > next.duties.Priority:
		return fmt.Errorf("the lead would go back to %[1]s, whose leaderPriority of %[2]d is above the %[4]d of %[3]s; drain %[1]s, or change the priorities",
			fit[0].name(), fit[0].duties.Priority, next.name(), next.duties.Priority)
	}
	return nil
}
