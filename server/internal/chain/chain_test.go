package chain

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/session"
)

var (
	createA = proto.Request{Op: proto.OpCreate, Path: "/a", ACL: acl.Open.Entries()}
	deleteA = proto.Request{Op: proto.OpDelete, Path: "/a", Version: proto.AnyVersion}
	existsA = proto.Request{Op: proto.OpExists, Path: "/a"}
	watchA  = proto.Request{Op: proto.OpExists, Path: "/a", Watch: true}
	syncAll = proto.Request{Op: proto.OpSync, Path: "/"}
)

// onEachRole runs a test with its clients on the leader, and then on the follower.
func onEachRole(t *testing.T, test func(*testing.T, *rig, *Chain)) {
	for _, role := range []ensemble.Role{ensemble.Leading, ensemble.Following} {
		t.Run(role.Mode(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				test(t, r, map[ensemble.Role]*Chain{ensemble.Leading: r.leader.Chain, ensemble.Following: r.learner.Chain}[role])
			})
		})
	}
}

func TestAWriteShowsNowhereBeforeItsCommit(t *testing.T) {
	onEachRole(t, func(_ *testing.T, r *rig, on *Chain) {
		writer, reader := r.open(on), r.open(on)
		writer.send(createA, existsA)
		reader.send(watchA)
		writer.want()
		reader.want(1, proto.NoNode)

		r.commit()
		writer.want(1, proto.OK, 2, proto.OK)
		reader.want("event")
	})
}

func TestEachReadInABurstSeesJustTheWritesBeforeIt(t *testing.T) {
	onEachRole(t, func(_ *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		c.send(watchA, createA, existsA, createA, deleteA, existsA)
		c.want(1, proto.NoNode)
		r.commit()
		c.want("event", 2, proto.OK, 3, proto.OK, 4, proto.NodeExists, 5, proto.OK, 6, proto.NoNode)
	})
}

func TestASyncAndTheWriteBehindItWaitForTheTermsAnswer(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		c.send(syncAll, existsA, createA)
		if len(r.proposed) > 0 {
			t.Error("the write was proposed, and so could overtake the sync")
		}
		r.commit()
		c.want()
		r.settle()
		c.want(1, proto.OK, 2, proto.NoNode, 3, proto.OK)
	})
}

func TestHaltReleasesThoseWhoWaitForACommit(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		r.open(on).send(createA)
		drained := make(chan error, 1)
		go func() { drained <- on.term().Drain() }()
		if synctest.Wait(); len(drained) > 0 {
			t.Fatal("it has drained with a write in flight")
		}
		on.Halt()
		if err := <-drained; !errors.Is(err, ErrStopped) {
			t.Errorf("got %v, want %v", err, ErrStopped)
		}
	})
}

func TestASessionGetsApachesPasswordIfItsLeaderLeavesTheVerifierOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		if c := r.open(r.learner.Chain); c.Password == session.ApachePassword(c.Session) {
			t.Fatal("the password is Apache's, though the leader has kept the verifier")
		}
		const timeoutSize = 4
		r.alter = func(req *ensemble.Request) { req.Body = req.Body[:timeoutSize] }
		c := r.open(r.learner.Chain)
		if c.Password != session.ApachePassword(c.Session) {
			t.Error("the password is a random one, which no server can check")
		}
		if _, err := r.connect(r.leader.Chain, proto.ConnectRequest{Session: c.Session, Password: c.Password[:]}); err != nil {
			t.Errorf("the session does not resume: %v", err)
		}
	})
}

// An answer would have the client trust its session for another timeout. The commit may take that long, if it waits for the bucket.
func TestASessionWhoseEndIsProposedGetsOnlyTheRepliesThatWereDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		reader, writer := r.open(r.leader.Chain), r.open(r.leader.Chain)
		writer.send(createA)
		go r.leader.ExpireSilentSessions(t.Context())
		time.Sleep(2 * reader.Timeout)
		reader.send(proto.Request{Op: proto.OpPing}, existsA)
		writer.send(existsA)
		reader.want()

		r.commit()
		writer.want(1, proto.OK)
		for _, c := range []*conn{reader, writer} {
			if !c.detached {
				t.Error("a connection has outlived its session")
			}
		}
	})
}
