package chain

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// These tests delay something on a link, until its session has gone on elsewhere.

// relink has the follower leave its leader and come back. It returns a call that delivers what was stuck on the old link.
func (r *rig) relink() (deliver func()) {
	stuck := r.stuck
	r.learner.Hold(time.Now())
	r.answers, r.stuck, r.isLinkStuck, r.relinks = nil, nil, false, r.relinks+1
	r.learner = NewLearner(r.learner.Chain, term{rig: r, role: ensemble.Following})
	r.learner.Resume()
	return func() {
		answers := r.answers // Those on the old link are lost.
		for _, arrive := range stuck {
			arrive()
		}
		r.answers = answers
	}
}

func TestAWriteThatLingersOnAnOldLinkNeverFollowsItsSessionsNextRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		old := r.open(r.learner.Chain)
		r.isLinkStuck = true
		old.send(createA)
		deliver := r.relink()
		fresh, _ := r.connect(r.learner.Chain, old.resumption())
		deliver()
		r.settle()
		fresh.send(existsA)
		fresh.want(1, proto.NoNode)
	})
}

func TestALocalSessionEndsIfItsWriteMayLingerOnAnOldLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		on := r.learner.Chain
		on.cfg.Modes.LocalSessions = true
		writer, reader := r.open(on), r.open(on)
		r.isLinkStuck = true
		writer.send(createA)
		r.relink()
		if _, err := r.connect(on, writer.resumption()); !errors.Is(err, ErrNoSession) {
			t.Errorf("its resumption got %v", err)
		}
		reader.wantOpen(true)
	})
}

// A server may take up a handshake that the client has abandoned after the one that it waits for.
func TestAResumptionThatLingersLetsNoWriteInBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		hello := r.open(r.learner.Chain).resumption()
		awaited := r.dial(r.learner.Chain, hello)
		r.isLinkStuck = true
		r.dial(r.learner.Chain, hello)
		if r.settle(); awaited.Client != nil {
			awaited.send(createA)
		}
		deliver := r.relink()
		fresh, _ := r.connect(r.leader.Chain, hello)
		r.do(fresh, createWith("/later", nil))
		deliver()
		r.settle()
		if tree := r.leader.tree; tree.Get("/later") == nil || tree.Get("/a") != nil {
			t.Error("the write of a connection that the session had left has followed a later one")
		}
	})
}

func TestResumptionsThatLingerLeaveNoGapInAConnectionsWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		hello := r.open(r.learner.Chain).resumption()
		r.isLinkStuck = true
		r.dial(r.learner.Chain, hello)
		deliver := r.relink()
		c, _ := r.connect(r.learner.Chain, hello)
		r.leader.Revalidate(ensemble.Origin{Server: 3}, ensemble.Session{ID: c.Session, TimeoutMs: 4000})
		c.send(createA)
		deliver()
		c.send(createWith("/next", nil))
		r.settle()
		if tree := r.leader.tree; tree.Get("/next") != nil {
			t.Errorf("a write has happened, and the one before it: %t", tree.Get("/a") != nil)
		}
	})
}

// Apache's learners forward such writes, and kazoo's xids begin again on each connection.
func TestAMalformedWriteThatLingersIsNotTakenForTheAnswerToAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		c := r.open(r.learner.Chain)
		r.leader.Forwarded(ensemble.Origin{Server: 3}, []ensemble.Request{{Session: c.Session, Cxid: 1, Op: int32(proto.OpCreate)}})
		for _, reply := range r.do(c, createA) {
			if reply.Code != proto.OK {
				t.Errorf("the write got %v, and has happened: %t", reply.Code, r.leader.tree.Get("/a") != nil)
			}
		}
	})
}

func TestOnlyAResumptionShortensASessionsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		expireFor := func(d time.Duration) {
			ctx, stop := context.WithTimeout(t.Context(), d)
			defer stop()
			r.leader.ExpireSilentSessions(ctx)
			r.settle()
		}
		short, _ := r.connect(r.learner.Chain, proto.ConnectRequest{TimeoutMs: 6000})
		renewals := r.learner.TakeTouched()
		hello := short.resumption()
		hello.TimeoutMs = 40_000
		long, _ := r.connect(r.leader.Chain, hello)
		r.leader.Touch(renewals)
		expireFor(long.Timeout - 1)
		long.wantOpen(true)

		r.do(long, ping)
		short, _ = r.connect(r.learner.Chain, short.resumption())
		expireFor(2 * short.Timeout)
		short.wantOpen(false)
	})
}
