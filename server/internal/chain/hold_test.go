package chain

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

var ping = proto.Request{Op: proto.OpPing}

// endTerm has both servers hold their connections, and returns the proposals that were in flight.
func (r *rig) endTerm() (inFlight []ensemble.Entry) {
	synctest.Wait()
	r.leader.Hold(time.Now())
	r.learner.Hold(time.Now())
	inFlight, r.proposed, r.answers = r.proposed, nil, nil
	return inFlight
}

// catchUp gives both servers the part of the last term that the next leader has.
func (r *rig) catchUp(survivors []ensemble.Entry) {
	if r.leader.Chain.Apply(survivors) != nil || r.learner.Apply(survivors) != nil {
		r.t.Fatal("a catch-up failed")
	}
	synctest.Wait()
}

// elect begins the next term under one of the two chains.
func (r *rig) elect(leader *Chain) {
	follower := r.learner.Chain
	if leader == follower {
		follower = r.leader.Chain
	}
	r.epoch++
	leading := term{rig: r, role: ensemble.Leading}
	r.leader, r.learner = NewLeader(leader, leading, leading), NewLearner(follower, term{rig: r, role: ensemble.Following})
	r.leader.Resume()
	r.learner.Resume()
	synctest.Wait()
}

func (c *conn) wantOpen(want bool) {
	c.t.Helper()
	synctest.Wait()
	c.chain.state.RLock()
	defer c.chain.state.RUnlock()
	if c.detached == want {
		c.t.Fatalf("the connection is open: %v, want %v", !c.detached, want)
	}
}

func (c *conn) wantNothingSent() {
	c.t.Helper()
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.received) > 0 {
		c.t.Fatalf("it was sent %x", c.received)
	}
}

func (c *conn) resumption() proto.ConnectRequest {
	return proto.ConnectRequest{Session: c.Session, Password: c.Password[:]}
}

func TestWritesInFlightHappenOnceAndInOrderThroughAnyElections(t *testing.T) {
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			r, random := newRig(t), seeded.New(seed, 0)
			chains := []*Chain{r.leader.Chain, r.learner.Chain}
			clients := []*conn{r.open(chains[0]), r.open(chains[0]), r.open(chains[1]), r.open(chains[1])}
			versions, wants := make([]int32, len(clients)), make([][]string, len(clients))
			for i, c := range clients {
				r.do(c, createWith(fmt.Sprint("/", i), nil))
			}
			for range 6 {
				for i, c := range clients {
					var burst []proto.Request
					for n := random.IntN(5); n > 0 && !c.isBusy.Load(); n-- {
						// A write that is lost, repeated or out of order fails the next one's version.
						set := proto.Request{Op: proto.OpSetData, Path: fmt.Sprint("/", i), Version: versions[i]}
						req := seeded.Pick(random, set, set, set, proto.Request{Op: proto.OpExists, Path: set.Path}, syncAll)
						if burst = append(burst, req); req.Op == proto.OpSetData {
							versions[i]++
						}
						want := fmt.Sprint(int(c.lastXid)+len(burst), " ", proto.OK)
						if req.Op != proto.OpSync {
							want += fmt.Sprint(" ", versions[i])
						}
						wants[i] = append(wants[i], want)
					}
					if len(burst) > 0 {
						c.send(burst...)
					}
				}
				if random.OneIn(3) {
					r.commit()
				}
				inFlight := r.endTerm()
				r.catchUp(inFlight[:random.IntN(len(inFlight)+1)])
				r.elect(seeded.Pick(random, chains...))
			}
			r.settle()
			for i, c := range clients {
				var got []string
				for _, reply := range c.replies() {
					if got = append(got, fmt.Sprint(reply.Xid, " ", reply.Code)); len(reply.body) == proto.StatSize {
						got[len(got)-1] += fmt.Sprint(" ", jute.NewReader(reply.body[32:]).Int32())
					}
				}
				if fmt.Sprint(got) != fmt.Sprint(wants[i]) {
					t.Fatalf("seed %d: client %d got %q, want %q", seed, i, got, wants[i])
				}
			}
			for _, c := range chains {
				if n := c.throttle.InFlight(); n != 0 || c.tree.Digest() != chains[0].tree.Digest() {
					t.Fatalf("seed %d: %d requests are left in flight, or the trees differ", seed, n)
				}
			}
		})
	}
}

func TestAHeldConnectionIsSentNothingUntilTheNextTermAnswers(t *testing.T) {
	onEachRole(t, func(_ *testing.T, r *rig, on *Chain) {
		writer, watcher, reader := r.open(on), r.open(on), r.open(on)
		for _, c := range []*conn{writer, watcher, reader} {
			c.out.Start(func(write func()) { go write() })
			defer c.out.Close()
		}
		r.do(watcher, watchA)
		writer.send(createA, existsA)
		inFlight := r.endTerm()
		reader.send(ping, existsA)
		r.catchUp(inFlight)
		pass(writer.Timeout * 3 / 10)
		for _, c := range []*conn{writer, watcher, reader} {
			c.wantNothingSent()
		}
		r.elect(on)
		writer.want(1, proto.OK, 2, proto.OK)
		watcher.want("event")
		reader.want(proto.XidPing, proto.OK, 2, proto.OK)
		pass(writer.Timeout)
		writer.wantOpen(true)
	})
}

func TestAConnectionIsHeldForAThirdOfItsTimeoutSinceTheLeaderWasHeard(t *testing.T) {
	onEachRole(t, func(_ *testing.T, r *rig, on *Chain) {
		short, _ := r.connect(on, proto.ConnectRequest{TimeoutMs: 9000})
		long, _ := r.connect(on, proto.ConnectRequest{TimeoutMs: 30_000})
		long.out.Start(func(write func()) { go write() })
		long.send(createA)
		on.term().Hold(time.Now().Add(-time.Second))
		if on.Apply(r.proposed) != nil {
			r.t.Fatal("a catch-up failed")
		}
		pass(2*time.Second - 1)
		short.wantOpen(true)
		pass(1)
		short.wantOpen(false)
		long.wantOpen(true)
		pass(7 * time.Second)
		long.wantOpen(false)
		<-long.closed
		long.wantNothingSent()
	})
}

func TestNothingIsProposedAgainForAConnectionThatItsSessionHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		a, b := r.learner.Chain, r.leader.Chain
		old := r.open(a)
		old.send(createA)
		r.endTerm()

		// A misses the next term, in which the session moves, and whose leader is gone by the one after.
		r.epoch++
		leading := term{rig: r, role: ensemble.Leading}
		r.leader = NewLeader(b, leading, leading)
		r.leader.Resume()
		moved := r.dial(b, old.resumption())
		missed := r.proposed
		if r.proposed = nil; r.leader.Apply(missed) != nil {
			t.Fatal("a commit failed")
		}
		r.endTerm()
		if a.Apply(missed) != nil {
			t.Fatal("a catch-up failed")
		}
		r.elect(a)
		r.settle()

		old.wantOpen(false)
		moved.send(existsA)
		moved.want(1, proto.NoNode)
		if n := a.throttle.InFlight(); n != 0 {
			t.Errorf("%d requests are left in flight", n)
		}
	})
}

func TestAConnectionThatMayNotBeTheNewestIsNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		first := r.open(r.leader.Chain)
		overtaken := r.dial(r.learner.Chain, first.resumption())
		r.dial(r.leader.Chain, first.resumption())
		r.settle()
		overtaken.wantOpen(true)
		r.endTerm()
		overtaken.wantOpen(false)
	})
}

func TestAnEarlierConnectionsWriteWithTheSameXidSettlesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		on := r.learner.Chain
		old := r.open(on)
		old.send(createWith("/old", nil))
		fresh, _ := r.connect(on, old.resumption())
		fresh.send(createWith("/new", nil)) // Its xids begin again, as kazoo's do.
		r.endTerm()
		r.elect(r.leader.Chain)
		r.settle()
		if got := fresh.replies(); len(got) != 1 || !bytes.HasSuffix(got[0].body, []byte("/new")) || on.tree.Get("/new") == nil {
			t.Errorf("got %+v", got)
		}
	})
}

// The leader may yet propose what the lost link brought it.
func TestUnderTheSameLeaderOnlyAConnectionWithNoWriteInFlightIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		on := r.learner.Chain
		writer, syncer := r.open(on), r.open(on)
		writer.send(createA)
		syncer.send(syncAll, existsA)
		r.relink()
		r.settle()
		writer.wantOpen(false)
		syncer.want(1, proto.OK, 2, proto.OK)
		if z := on.tree.Zxid(); z != on.tree.Get("/a").Czxid {
			t.Errorf("the history goes on to %#x, after the one write", z)
		}
		syncer.send(createWith("/b", nil))
		r.settle()
		syncer.want(3, proto.OK)
	})
}

func TestAWriteThatIsProposedAgainHasNoLaterLogin(t *testing.T) {
	onEachRole(t, func(_ *testing.T, r *rig, on *Chain) {
		owner, c := r.open(on), r.open(on)
		r.do(owner, logIn("ann:pw"), createWith("/a", nil), proto.Request{Op: proto.OpSetACL, Path: "/a", ACL: []acl.Entry{{Perms: acl.All, Scheme: "auth"}}, Version: proto.AnyVersion})
		set := proto.Request{Op: proto.OpSetData, Path: "/a", Version: proto.AnyVersion}
		c.send(set, logIn("ann:pw"), set)
		r.endTerm()
		r.elect(r.leader.Chain)
		r.settle()
		c.want(1, proto.NoAuth, 2, proto.OK, 3, proto.OK)
	})
}

// Its requests have been dropped, and nothing reads it any more.
func TestAConnectionEndsEvenIfTheEndOfItsSessionIsLost(t *testing.T) {
	for _, sendsFirst := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			c := r.open(r.leader.Chain)
			r.leader.order(func() { r.leader.closeSession(c.Session, nil) })
			if sendsFirst {
				c.send(ping)
			}
			if r.endTerm(); !sendsFirst {
				c.send(ping)
			}
			r.elect(r.leader.Chain)
			c.wantOpen(false)
		})
	}
}

func TestRenewalsThatWereLostWithALinkAreSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		c := r.open(r.learner.Chain)
		r.learner.TakeTouched()
		r.relink()
		if got := r.learner.TakeTouched(); len(got) != 1 || got[0].ID != c.Session {
			t.Errorf("the leader is told of %v", got)
		}
	})
}

// A held connection may ask while the member is still setting the next term up.
func TestTheExtensionsOnOfferStayUntilATermAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		on := r.learner.Chain
		r.learner.AllVotersRunExtensions = func() bool { return false }
		before := on.Features()
		r.endTerm()
		NewLearner(on, term{rig: r, role: ensemble.Following})
		if got := on.Features(); got != before {
			t.Errorf("got %v, want %v", got, before)
		}
	})
}

func TestAMultiThatIsProposedAgainIsTheOneThatWasSent(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		multi := proto.Request{Op: proto.OpMulti, Parts: []proto.Request{createA, {Op: proto.OpCreateTTL, Path: "/b", ACL: createA.ACL, Mode: 99}}}
		want := r.do(c, multi)[0]
		c.send(multi)
		r.endTerm()
		r.elect(on)
		if r.settle(); !slices.ContainsFunc(c.replies(), func(got reply) bool { return got.Code == want.Code && bytes.Equal(got.body, want.body) }) {
			t.Errorf("the reply is not %+v", want)
		}
	})
}
