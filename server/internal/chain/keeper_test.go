package chain

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/ratequota"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func removeAll(path string) proto.Request {
	return proto.Request{Op: proto.OpRemoveRecursive, Path: path, Limit: proto.NoLimit}
}

func TestAnExtensionIsNeverForwardedToALeaderThatLacksIt(t *testing.T) {
	for _, write := range []proto.Request{removeAll("/a"), {Op: proto.OpMulti, Parts: []proto.Request{read(proto.OpCheckNotExists, "/a")}}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.learner.leaderIsPlain = true
			c := r.open(r.learner.Chain)
			c.send(read(proto.OpFilteredList, "/"), write, existsA)
			if c.want(1, proto.OK, 2, proto.Unimplemented); len(r.proposed) > 0 || r.learner.Features() != proto.ReadFeatures {
				t.Errorf("%d were proposed, and the offer is %b", len(r.proposed), r.learner.Features())
			}
		})
	}
}

func TestAChangedOfferEndsOnlyTheConnectionsThatWereToldTheOldOne(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		areAble := true
		on.term().AllVotersRunExtensions = func() bool { return areAble }
		other := r.open(on)
		for range 2 {
			told := r.open(on)
			r.do(told, read(proto.OpGetData, proto.KeeperFeaturesPath))
			if got := on.Features(); told.detached || got.Has(proto.WriteFeatures) != areAble {
				t.Fatalf("with no change, the offer is %b, and the connection is closed: %t", got, told.detached)
			}
			areAble = !areAble
			if on.Features(); !told.detached || other.detached {
				t.Fatalf("closed: ClickHouse's %t, the other %t", told.detached, other.detached)
			}
		}
	})
}

func TestRecursiveRemovesWaitForTheWindowByWhatTheyWouldDelete(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		first, second := r.open(on), r.open(on)
		r.do(first, create("/dir", 0, 0), createChildren(proto.Persistent))
		failing := proto.Request{Op: proto.OpMulti, Parts: []proto.Request{removeAll("/dir"), read(proto.OpCheck, "/none")}}
		first.send(createA, failing, failing)
		if second.send(failing); len(r.proposed) != 2 || on.window.Used() < many {
			t.Errorf("%d transactions hold %d units, want the create and one remove", len(r.proposed), on.window.Used())
		}
		if r.settle(); len(first.replies())+len(second.replies()) != 4 || on.window.Used() != 0 {
			t.Errorf("%d units are still held", on.window.Used())
		}
	})
}

func TestRateQuotasCountWhatAnExtensionReachesEvenFromAbove(t *testing.T) {
	failing := proto.Request{Op: proto.OpMulti, Parts: []proto.Request{removeAll("/app"), read(proto.OpCheck, "/none")}}
	withData := proto.Request{Op: proto.OpDetailedList, Path: "/app", Details: proto.Details{WithData: true}}
	for _, c := range []struct {
		quota ratequota.Quota
		req   proto.Request
		wait  time.Duration
	}{
		{ratequota.Quota{Subject: "/app/dir", Requests: perSecond}, removeAll("/app/dir"), 9 * time.Second},
		{ratequota.Quota{Subject: "/app/dir", Requests: perSecond}, failing, 9 * time.Second},
		{ratequota.Quota{Subject: "ip:::1", Requests: perSecond}, failing, 9300 * time.Millisecond},
		{ratequota.Quota{Subject: "/app/big", Bytes: 1000}, withData, 9 * time.Second},
		{ratequota.Quota{Subject: "/app/dir", Bytes: 100}, proto.Request{Op: proto.OpListRecursive, Path: "/", Limit: proto.NoLimit}, 9 * time.Second},
	} {
		t.Logf("%v under %+v", c.req.Op, c.quota)
		underQuotas(t, func(_ *testing.T, r quotaRig) {
			client, other := r.client(r.learner.Chain), r.client(r.leader.Chain)
			r.do(client, createWith("/app/dir", nil), createWith("/app/dir-2", nil))
			for i := range 99 {
				r.do(client, createWith(fmt.Sprintf("/app/dir/%02d", i), nil))
			}
			if r.set(c.quota); c.quota.Subject.IsPath() {
				r.do(other, removeAll("/app/dir-2"), proto.Request{Op: proto.OpDetailedList, Path: "/", Details: withData.Details})
			}
			r.do(client, c.req)
			client.send(reads(1, strings.Replace(string(c.quota.Subject), "ip:::1", "/other", 1))...)
			pass(c.wait - 300*time.Millisecond)
			client.wantAnswers(0)
			pass(600 * time.Millisecond)
			client.wantAnswers(1)
		})
	}
}

func TestAQueryCostsTheACLsThatItJudgesAndNotWhatItsLimitLeavesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		c, guarded := r.open(r.leader.Chain), createWith("/a/b/guarded", nil)
		for i := range 20_000 {
			guarded.ACL = append(guarded.ACL, acl.Entry{Perms: acl.Read, Scheme: "ip", ID: fmt.Sprint("10.0.", i/200, ".", i%200)})
		}
		r.do(c, createA, createWith("/a/b", nil), guarded, create("/dir", 0, 0), createChildren(proto.Persistent))
		costOf := func(req proto.Request) cost {
			defer c.forgetFound()
			return c.find(&c.decode(c.frames(req))[0])
		}
		filtered := func(path string) proto.Request {
			return proto.Request{Op: proto.OpFilteredList, Path: path, Details: proto.Details{Filter: proto.PersistentChildren}}
		}
		recursive := proto.Request{Op: proto.OpListRecursive, Path: "/a", Limit: proto.NoLimit}
		if costOf(filtered("/a")).isLong() || !costOf(filtered("/a/b")).isLong() || !costOf(recursive).isLong() {
			t.Error("only those that come to the large ACL must be long")
		}
		if units := costOf(proto.Request{Op: proto.OpListRecursive, Path: "/dir", Limit: 1}).units(); units > sliceUnits {
			t.Errorf("one path costs %d units", units)
		}
	})
}

func TestNoQueryTakesMoreMemoryThanWasReservedForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
		c, paths := r.open(r.leader.Chain), []string{"/dir"}
		r.do(c, create("/dir", 0, 0))
		for i := range 400 {
			path := fmt.Sprint(paths[random.IntN(1+len(paths)/50)], "/", i, strings.Repeat("n", random.IntN(1<<random.IntN(17))))
			paths = append(paths, path)
			r.do(c, create(path, 0, random.IntN(100)))
		}
		for range 400 {
			req := proto.Request{
				Op:   []proto.Op{proto.OpFilteredList, proto.OpDetailedList, proto.OpListRecursive, proto.OpListPage}[random.IntN(4)],
				Path: paths[random.IntN(10)], Limit: random.Uint32N(1 << random.IntN(9)), Data: fmt.Append(nil, random.IntN(10)),
				Details: proto.Details{Filter: proto.Filter(random.IntN(2)), WithStat: random.IntN(2) == 0, WithData: random.IntN(2) == 0},
			}
			reserved := c.find(&c.decode(c.frames(req))[0]).bytes
			c.forgetFound()
			if got := r.do(c, req)[0]; got.Code != proto.OK || len(got.body) > reserved {
				t.Fatalf("%v gave %v and %d bytes, with %d reserved", req.Op, got.Code, len(got.body), reserved)
			}
		}
	})
}

// FuzzExtensions takes a request through a follower and its leader. It must get one answer, and leave them alike.
func FuzzExtensions(f *testing.F) {
	ensure, details := create("/dir/new", proto.Ephemeral, 1), proto.Details{Filter: proto.PersistentChildren, WithStat: true, WithData: true}
	ensure.Op = proto.OpCreateIfNotExists
	writes := []proto.Request{
		read(proto.OpCheckNotExists, "/x"), {Op: proto.OpCheckStat, Path: "/dir", Stat: new(proto.Stat)}, ensure, read(proto.OpTryRemove, "/dir/b"), removeAll("/dir"),
	}
	listings := []proto.Request{
		{Op: proto.OpFilteredList, Path: "/dir", Watch: true}, {Op: proto.OpDetailedList, Path: "/dir", Details: details},
		{Op: proto.OpListRecursive, Path: "/", Limit: 5}, read(proto.OpExists, "/keeper/config"),
	}
	for _, req := range slices.Concat(writes, listings, []proto.Request{
		{Op: proto.OpMulti, Parts: writes[2:]}, {Op: proto.OpMultiRead, Parts: listings}, {Op: proto.OpListPage, Path: "/dir", Data: []byte("a"), Limit: 1},
	}) {
		f.Add(int32(req.Op), req.AppendBody(nil))
	}
	f.Fuzz(func(t *testing.T, op int32, body []byte) {
		if op := proto.Op(op); !op.IsExtension() && op != proto.OpMulti && op != proto.OpMultiRead {
			return
		}
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			c := r.open(r.learner.Chain)
			defer c.out.Close()
			r.do(c, read(proto.OpGetData, proto.KeeperFeaturesPath), create("/dir", 0, 0), create("/dir/a", 0, 3), create("/dir/a/a", 0, 0), create("/dir/b", proto.Ephemeral, 0))
			go c.Submit([][]byte{append(jute.AppendInt32(jute.AppendInt32(nil, 99), op), body...)}, func() bool { return false })
			r.settle()
			if got := c.replies(); len(got) != 1 || got[0].Xid != 99 || r.leader.tree.Digest() != r.learner.tree.Digest() {
				t.Fatalf("got %+v", got)
			}
		})
	})
}

func TestAChangedOfferEndsItsConnectionsOneAtATime(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		tell := func() *conn {
			c := r.open(on)
			r.do(c, read(proto.OpGetData, proto.KeeperFeaturesPath))
			return c
		}
		first, second := tell(), tell()
		var later *conn
		on.term().AllVotersRunExtensions = func() bool { return false }
		on.betweenSteps = func() {
			if on.betweenSteps = func() {}; first.detached == second.detached {
				t.Error("both were ended in one step")
			}
			later = tell()
		}
		if on.Features(); later == nil || later.detached || !first.detached || !second.detached {
			t.Error("only those that were told the old offer must be ended, with others served meanwhile")
		}
	})
}

func TestARequestCostsTheRateQuotasThatItLooksAtBelowItsPath(t *testing.T) {
	underQuotas(t, func(t *testing.T, r quotaRig) {
		var quotas []ratequota.Quota
		for i := range 256 {
			quotas = append(quotas, ratequota.Quota{Subject: ratequota.Subject(fmt.Sprint("/other/", i)), Requests: perSecond})
		}
		r.set(quotas...)
		for op, want := range map[proto.Op]int{proto.OpListRecursive: 4, proto.OpCheckNotExists: 128} {
			c := r.client(r.leader.Chain) // Only Submit clears a burst's memory for the next.
			burst := c.decode(c.frames(slices.Repeat([]proto.Request{read(op, "/other")}, 128)...))
			if done := c.runLocked(firstSlice(burst), sliceUnits, false); done.ran != want {
				t.Errorf("%d of %v ran under one lock, want %d", done.ran, op, want)
			}
		}
	})
}
