package member

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/recovery"
)

const (
	// pollEvery is how often a member without a leader looks at the others.
	pollEvery = 10 * time.Millisecond
	// quietTime is how long a reason to wait must hold before it is logged.
	quietTime = time.Second
	// claimTime is how long the others have to confirm a claim.
	claimTime = 5 * time.Second
)

var errUnconfirmed = errors.New("the other servers changed while this one prepared to fork; it will look again")

// steward does for a member what no election can: it gives up a disk for a later
// timeline, fills one from the bucket, and forks.
type steward struct {
	*Member

	// The bucket is asked again once the census differs, or at askAt.
	askedFor ensemble.VoterStates
	askAt    time.Time
	pause    time.Duration // From the last answer to askAt.
	answer   error
}

func (s *steward) run(ctx context.Context) {
	for ctx.Err() == nil {
		serving, changed := s.Port.Watch()
		pause, reason := pollEvery, s.tend(ctx, serving != nil)
		switch {
		case serving != nil:
			pause = s.Config.Bucket.Heartbeat
			s.Recovery.Wait.Set(nil)
		case reason != nil && ctx.Err() == nil:
			s.Recovery.Wait.Report(s.Log, reason, min(quietTime, s.Config.Ensemble.Tick))
		}
		select {
		case <-time.After(pause):
		case <-changed:
		case <-s.superseded:
		case <-ctx.Done():
		}
	}
}

// tend does what is due, and returns what the member waits for.
func (s *steward) tend(ctx context.Context, isServing bool) error {
	states := s.peer.VoterStates()
	switch later := max(states.Later, s.later.Load()); {
	case s.Dir.State().Forking != "" && s.Shipping != nil && !isServing:
		return s.ask(states, func() error { return s.resumeFork(ctx) })
	case later > s.Recovery.Lineage().Timeline:
		s.rebase(func(last int64) (*tree.Tree, error) { return s.Recovery.StepAside(later, last) })
	case isServing:
		s.keepLineage()
		s.peer.Describe(s.Recovery.Lineage())
	case states.Leader != nil && states.IsHeld:
		s.preload(ctx, *states.Leader)
	case states.IsStuck && s.Shipping != nil:
		return s.ask(states, func() error { return s.fork(ctx, states) })
	default:
		return s.Recovery.Explain(states)
	}
	return nil
}

// ask keeps a member that waits from asking its bucket at every census.
func (s *steward) ask(states ensemble.VoterStates, bucket func() error) error {
	if !reflect.DeepEqual(states, s.askedFor) || s.answer == nil || time.Now().After(s.askAt) {
		s.answer = bucket()
		s.pause = s.Recovery.PauseAfter(s.answer, s.pause)
		s.askedFor, s.askAt = states, time.Now().Add(s.pause)
	}
	return s.answer
}

func (s *steward) preload(ctx context.Context, leader ensemble.Lineage) {
	if t := s.Recovery.Preload(ctx, leader); t != nil {
		s.rebase(func(last int64) (*tree.Tree, error) {
			if last != 0 { // It has found a founder meanwhile.
				return nil, nil
			}
			return t, s.Recovery.Adopt(t)
		})
	}
	s.peer.Release()
}

func (s *steward) fork(ctx context.Context, states ensemble.VoterStates) error {
	plan, err := s.Recovery.Plan(ctx, states)
	if later, ok := errors.AsType[recovery.LaterError](err); ok {
		s.Supersede(later.Timeline)
		return nil
	} else if changed, ok := errors.AsType[recovery.ReconfiguredError](err); ok {
		s.peer.Adopt(changed.Membership)
	}
	if err != nil {
		return err
	}
	defer s.peer.Claim()()
	if err := s.awaitConfirmation(ctx, states); err != nil {
		return err
	}
	s.rebase(func(int64) (*tree.Tree, error) {
		loaded, loadErr := s.Dir.Load() // With the end of the log, which a lost quorum may have acknowledged.
		if loadErr != nil {
			return nil, loadErr
		}
		var t *tree.Tree
		if t, err = plan.Make(ctx, loaded.Tree); err != nil {
			return nil, nil //nolint:nilerr // The bucket's failure is a reason to wait, and not to stop.
		}
		return t, s.Recovery.Found(t)
	})
	return err
}

func (s *steward) awaitConfirmation(ctx context.Context, planned ensemble.VoterStates) error {
	for deadline := time.Now().Add(claimTime); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		switch states := s.peer.VoterStates(); {
		case states.Confirms(planned):
			return nil
		case !states.IsStuck || states.IsConfirmed:
			return errUnconfirmed
		}
	}
	return errUnconfirmed
}

func (s *steward) resumeFork(ctx context.Context) error {
	t, err := s.Recovery.Resume(ctx)
	if err != nil {
		return err
	}
	if t == nil {
		return s.Dir.AbandonFork()
	}
	s.rebase(func(int64) (*tree.Tree, error) {
		if s.Dir.State().Forking == "" { // It has made a promise meanwhile.
			return nil, nil
		}
		return t, s.Recovery.Found(t)
	})
	return nil
}

// rebase ends the peer's term, and gives change the disk, whose history ends at
// last. Change returns the tree that it has put there, or nil if it has left the
// history as it was. Its error stops the server.
func (s *steward) rebase(change func(last int64) (*tree.Tree, error)) {
	s.peer.Rebase(func(last int64) (stored ensemble.Stored, err error) {
		defer s.excludeReads()()
		err = s.Store.Rewrite(func() error {
			t, err := change(last)
			if err == nil && t == nil {
				t, err = s.reload()
			}
			if err == nil {
				s.State.Replace(t)
			}
			return err
		})
		if err == nil {
			stored, err = s.readDisk()
		}
		return stored, err
	})
}
