package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file reads a census: what an ensemble without a leader waits for, and whether it may fork.

// Explain says what a member waits for, as far as the census alone tells.
func (r *Recovery) Explain(c ensemble.VoterStates) error {
	e := r.Config.Ensemble
	switch {
	case c.Leader != nil:
		return waiting(fmt.Sprintf("this server has lost its disk, and joins the leader once it has heard from servers %v, "+
			"or %s after its start; it needs no command", c.Absent, 2*time.Duration(e.InitLimit)*e.Tick))
	case len(c.Strangers) > 0 && r.Lineage().Cluster == 0:
		return waiting(fmt.Sprintf("servers %v have another history than this one; check the server lines and dataDir; to give up this "+
			"server's data, move the files out of version-2 in dataDir and dataLogDir; to serve it in place of theirs, stop this server, "+
			"run 'paddock recover --config FILE' here, and start it again", c.Strangers))
	case len(c.Strangers) > 0 && c.Later == 0:
		return waiting(fmt.Sprintf("servers %v belong to another cluster or an earlier timeline; check the server lines and bucket.url, "+
			"and to give up this server's data, move the files out of version-2 in dataDir and dataLogDir", c.Strangers))
	case !c.HasHistory && len(c.Absent) > 0 && len(c.Abstaining) > 0 && r.Bucket == nil:
		return waiting(fmt.Sprintf("there is no leader%s; this server is empty and they may hold the data, so start them, or to begin "+
			"a new ensemble without them, create the file %s on a quorum of the servers and restart those", describeAbsent(c), r.Dir.InitializePath()))
	case c.IsStuck && !c.HasHistory:
		return waiting(fmt.Sprintf("servers %v are empty, and may not begin a history unasked; to begin one, create the file %s "+
			"on each and restart them", c.Abstaining, r.Dir.InitializePath()))
	case c.IsStuck && len(c.Absent) > 0:
		return waiting(fmt.Sprintf("servers %v are empty or recovering, and the rest have no quorum%s; start those, "+
			"or to give up any write that only they have, %s", c.Abstaining, describeAbsent(c), recoverCommand(c)))
	case c.IsStuck:
		return waiting(fmt.Sprintf("servers %v are empty or recovering, and the rest have no quorum; to serve the data "+
			"of server %d, without any write that only a lost disk had, %s", c.Abstaining, c.Chosen, recoverCommand(c)))
	case len(c.Absent) > 0:
		return waiting(fmt.Sprintf("there is no leader%s; start those, or if a quorum is gone for good, put empty servers in its "+
			"place, or shorten the server list and run 'paddock recover --config FILE'", describeAbsent(c)))
	}
	if next, err := ensemble.ParseMembership(r.Dir.State().NextMembers); err == nil {
		return waiting(fmt.Sprintf("a reconfig is pending, so a leader also needs a quorum of servers %v; "+
			"if that is gone for good, run 'paddock recover --config FILE'", next.Voters()))
	}
	return waiting("an election is under way")
}

func describeAbsent(c ensemble.VoterStates) string {
	if len(c.Absent) == 0 {
		return ""
	}
	return fmt.Sprintf(", with servers %v out of reach", c.Absent)
}

func recoverCommand(c ensemble.VoterStates) string {
	return fmt.Sprintf("stop server %d, run 'paddock recover --config FILE' there, and start it again", c.Chosen)
}

// LaterError says that the bucket has a later timeline than the member knew of.
type LaterError struct{ Timeline int32 }

func (e LaterError) Error() string {
	return fmt.Sprint("the bucket has the later timeline ", e.Timeline)
}

// Plan returns the fork that this member is to make for a stuck ensemble, or why
// there is none. The caller must then have the census confirmed.
func (r *Recovery) Plan(ctx context.Context, c ensemble.VoterStates) (*Fork, error) {
	f := &Fork{r: r, seen: zxid.Make(c.Epoch, 0)}
	latest, err := r.Bucket.Latest(ctx)
	switch {
	case errors.Is(err, bucket.ErrNoTimeline) && !c.HasHistory:
		if err := r.mayBegin(ctx); err != nil {
			return nil, err
		}
		return f, r.mayAct(ctx, c)
	case errors.Is(err, bucket.ErrNoTimeline):
		return nil, waiting(fmt.Sprintf("%s is empty, so check bucket.url; %v", r.Bucket, r.Explain(c)))
	case err != nil:
		return nil, err
	case isLater(latest.Identity, r.Lineage()):
		return nil, LaterError{int32(latest.Timeline)}
	}
	goOn := restoreCommand
	if c.HasData {
		goOn = recoverCommand(c)
	}
	byOperator := latest.Origin == bucket.Operator
	f.beat, err = r.mayFork(ctx, latest, goOn)
	if reason, ok := errors.AsType[waiting](err); ok && len(c.Absent) > 0 { // Its command would give up their writes.
		err = waiting(fmt.Sprintf("servers %v are out of reach and may have later writes, so start those first; besides, %s", c.Absent, reason))
	}
	if err := cmp.Or(r.checkMembers(f.beat), err); err != nil {
		return nil, err
	}
	switch {
	case len(c.Apache) > 0 || !byOperator && !c.IsComplete() && c.HasData:
		return nil, r.Explain(c)
	case !byOperator && !c.IsComplete():
		return nil, waiting(fmt.Sprintf("servers %v are empty%s; start those too, or to go on from the bucket without them, %s",
			c.Abstaining, describeAbsent(c), goOn))
	case !byOperator && c.Superseded: // Or else two ensembles could take turns for ever.
		return nil, waiting(fmt.Sprintf("timeline %d in %s has replaced this ensemble's, and may be another's; "+
			"if that one is gone for good, %s", latest.Timeline, r.Bucket, goOn))
	}
	if err := r.mayAct(ctx, c); err != nil {
		return nil, err
	}
	if c.HasData && !r.isOn(latest) {
		return nil, waiting(fmt.Sprintf("%s is not known to hold this disk's history, so check bucket.url; %v", r.Bucket, r.Explain(c)))
	}
	f.from = &latest
	return f, r.awaitStill(ctx, latest, f.beat, goOn)
}

// mayAct returns nil if this member is the one to fork, and no other can do so unseen.
func (r *Recovery) mayAct(ctx context.Context, c ensemble.VoterStates) error {
	if c.Chosen != r.Config.Ensemble.ID {
		return waiting(fmt.Sprintf("the intact servers have no quorum, and server %d is to begin a timeline; if it does not, its log says why", c.Chosen))
	}
	if len(c.Absent) == 0 {
		return nil
	}
	conditional, err := r.isConditional(ctx)
	if err == nil && !conditional {
		err = waiting(fmt.Sprintf("%s has no conditional writes, so a timeline begins only once servers %v are started too", r.Bucket, c.Absent))
	}
	return err
}
