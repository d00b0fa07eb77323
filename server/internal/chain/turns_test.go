package chain

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// holdTurns takes every turn.
func holdTurns(c *Chain) (release func()) {
	c.turns.Add(1 << 20)
	return func() {
		c.turns.Add(-1 << 20)
		synctest.Wait()
	}
}

func repeat(req proto.Request, count int) []proto.Request {
	return slices.Repeat([]proto.Request{req}, count)
}

func setA(size int) proto.Request {
	return proto.Request{Op: proto.OpSetData, Path: "/a", Data: make([]byte, size), Version: proto.AnyVersion}
}

func TestOnlyHeavyReadsWaitForATurn(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		heavy, light := r.open(on), r.open(on)
		release := holdTurns(on)
		heavy.send(repeat(existsA, 128)...)
		heavy.want()
		if got := r.do(light, createA, existsA, proto.Request{Op: proto.OpPing}); len(got) != 3 {
			t.Errorf("a light client got %d replies of 3", len(got))
		}
		if release(); len(heavy.replies()) != 128 || on.turns.Used() != 0 {
			t.Errorf("replies are missing, or %d turns are kept", on.turns.Used())
		}
	})
}

func TestShortRequestsWithCostlyRepliesWaitForATurn(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		r.do(c, create("/a", 0, 100<<10))
		defer holdTurns(on)()
		if got := r.do(c, repeat(read(proto.OpGetData, "/a"), 8)...); len(got) != 1 {
			t.Errorf("%d were answered with no turn", len(got))
		}
	})
}

func TestLightWritersThatKeepTheWindowFullStarveNobody(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		heavy, light := r.open(on), r.open(on)
		on.window.Add(unitsPerMs)
		heavy.send(create("/heavy", 0, 100<<10))
		for writes := 0; len(heavy.replies()) == 0; writes++ {
			if r.do(light, createA); writes > 1000 {
				t.Fatal("the heavy write still waits")
			}
		}
	})
}

func TestAClientThatDoesNotReadLosesItsTurn(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		defer c.stopReading()()
		if c.send(repeat(existsA, 128)...); on.turns.Used() != 1 {
			t.Fatal("it has no turn")
		}
		if pass(maxTurn); on.turns.Used() != 0 {
			t.Error("it keeps its turn")
		}
	})
}

func TestWritersShareTheWindowByCostAndALightOneNeverWaits(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		const size, rounds, each = 200 << 10, 30, 8
		light := r.open(on)
		r.do(light, createA)
		var large, small [each]*conn
		for i := range each {
			large[i], small[i] = r.open(on), r.open(on)
		}
		for i := range each {
			large[i].send(repeat(setA(size), rounds)...)
			small[i].send(repeat(setA(size/10), 10*rounds)...)
		}
		for range rounds {
			if used := on.window.Used(); used < unitsPerMs || used > unitsPerMs+sliceUnits {
				t.Fatalf("%d units are in flight", used)
			}
			light.send(existsA, setA(100))
			light.send(setA(100))
			if r.commit(); len(light.replies()) != 3 {
				t.Fatal("a light write missed the next commit")
			}
		}
		var ofLarge, ofSmall int
		for i := range each {
			ofLarge, ofSmall = ofLarge+10*len(large[i].replies()), ofSmall+len(small[i].replies())
		}
		if ofLarge > ofSmall*5/4 || ofSmall > ofLarge*5/4 {
			t.Errorf("the shares are %d and %d", ofLarge, ofSmall)
		}
		if r.settle(); on.window.Used() != 0 {
			t.Errorf("%d units are kept", on.window.Used())
		}
	})
}

func TestTheWindowGrowsWithTheFastestCommit(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		for _, step := range []struct {
			took time.Duration
			want int64
		}{{time.Second, maxWindowUnits}, {30 * ms, 30 * unitsPerMs}, {time.Second, 30 * unitsPerMs}, {ms / 5, unitsPerMs}} {
			c.send(createA)
			pass(step.took)
			if r.commit(); on.window.units.Load() != step.want {
				t.Errorf("after a commit of %s, the window is %d, want %d", step.took, on.window.units.Load(), step.want)
			}
		}
	})
}

func TestAHeldClientKeepsItsSessionAndOneThatDoesNotReadLosesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		on := r.leader.Chain
		held, deaf := r.open(on), r.open(on)
		go r.leader.ExpireSilentSessions(t.Context())
		defer deaf.stopReading()()
		deaf.send(existsA)
		release := holdTurns(on)
		held.send(repeat(existsA, 128)...)
		for range 10 {
			pass(held.Timeout / 2)
			if got := held.replies(); len(got) == 0 || got[0].Xid != proto.XidPing {
				t.Fatalf("a held client heard %v in half its timeout", got)
			}
		}
		// Once commits stand still, a client may do better on another server.
		committing := r.open(on)
		committing.send(repeat(setA(900<<10), 3)...)
		pass(held.Timeout / 4)
		held.replies()
		pass(5 * held.Timeout)
		held.want()
		committing.want()
		if live := r.leader.sessions; !live.Has(held.Session) || !live.Has(committing.Session) || live.Has(deaf.Session) {
			t.Errorf("live: the held %t, the committing %t, the deaf %t", live.Has(held.Session), live.Has(committing.Session), live.Has(deaf.Session))
		}
		release()
		r.settle()
	})
}
