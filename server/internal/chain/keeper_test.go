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
		on.AllVotersRunExtensions = func() bool { return areAble }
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

func TestARecursiveRemoveTakesItsPlaceInTheWindowByWhatItDeletes(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		r.do(c, create("/dir", 0, 0), createChildren(proto.Persistent))
		if c.send(removeAll("/dir"), createA); c.Queued() != 1 || on.window.Used() < many {
			t.Errorf("%d requests hold %d units", c.Queued(), on.window.Used())
		}
		if r.settle(); len(c.replies()) != 2 || on.window.Used() != 0 {
			t.Errorf("%d units are still held", on.window.Used())
		}
	})
}

func TestARateQuotaCountsEachZnodeOfARecursiveRemove(t *testing.T) {
	underQuotas(t, func(_ *testing.T, r quotaRig) {
		c := r.client(r.learner.Chain)
		r.do(c, createWith("/app/dir", nil))
		for i := range 99 {
			r.do(c, createWith(fmt.Sprint("/app/dir/", i), nil))
		}
		r.set(ratequota.Quota{Subject: "/app", Requests: perSecond})
		r.do(c, removeAll("/app/dir"))
		c.send(reads(1, "/app")...)
		pass(9*time.Second - 100*time.Millisecond)
		c.wantAnswers(0)
		pass(200 * time.Millisecond)
		c.wantAnswers(1)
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
