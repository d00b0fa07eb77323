package chain

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// createGuarded makes a znode that is open to all, by an ACL of its own that takes so many units to judge.
func createGuarded(path string, units int) proto.Request {
	req := create(path, 0, 0)
	req.ACL = append(req.ACL, acl.Entry{Perms: acl.Read, Scheme: "digest", ID: path + ":" + strings.Repeat("x", units*bytesPerUnit)})
	return req
}

func TestSmallWritesCostTheLongACLsThatTheyMeet(t *testing.T) {
	set := proto.Request{Op: proto.OpSetData, Path: "/guarded", Version: proto.AnyVersion}
	for _, write := range []proto.Request{
		set, {Op: proto.OpMulti, Parts: slices.Repeat([]proto.Request{set}, 5)},
		create("/guarded/", proto.PersistentSequential, 0), {Op: proto.OpTryRemove, Path: "/guarded/none"},
	} {
		onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
			c := r.open(on)
			r.do(c, createGuarded("/guarded", unitsPerMs/10), createA)
			if c.send(slices.Repeat([]proto.Request{write}, 40)...); c.Queued() < 10 || c.Queued() > 12 {
				t.Errorf("%d of %v are in flight, though ten fill the window", c.Queued(), write.Op)
			}
			if r.settle(); len(c.replies()) != 40 || on.window.Used() != 0 {
				t.Errorf("%v has left %d units in the window", write.Op, on.window.Used())
			}
			if c.send(slices.Repeat([]proto.Request{create("/a/", proto.PersistentSequential, 0)}, 40)...); on.window.Used() != 40 {
				t.Errorf("40 writes elsewhere take %d units", on.window.Used())
			}
		})
	}
}

func TestAMultiReadOfFewPartsJudgesItsLongACLsInSlices(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		const znodes = 8
		c, multi := r.open(on), proto.Request{Op: proto.OpMultiRead, Parts: []proto.Request{read(proto.OpGetData, proto.FeaturesPath)}}
		for i := range znodes {
			guarded := createGuarded(fmt.Sprint("/", i), sliceUnits/2)
			guarded.Data = bytes.Repeat([]byte("v"), backlogBytes/znodes) // The reply has to wait for memory.
			r.do(c, guarded)
			multi.Parts = append(multi.Parts, slices.Repeat([]proto.Request{read(proto.OpGetData, guarded.Path)}, 10)...)
		}
		var steps int
		on.betweenSteps = func() { steps++ }
		got := r.do(c, existsA, multi, existsA)
		if len(got) != 3 || bytes.Count(got[1].body, []byte("vvvv")) < 10*backlogBytes/4 || steps < znodes/2 || steps > 2*znodes {
			t.Errorf("got %d replies after %d slices, or too little data", len(got), steps)
		}
	})
}

func TestALongACLIsEncodedWithNoLock(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		reader, writer, guarded := r.open(on), r.open(on), createGuarded("/a", sliceUnits)
		r.do(writer, guarded)
		release := holdTurns(on)
		if reader.send(read(proto.OpGetACL, "/a")); len(reader.received) > 0 {
			t.Error("it was encoded without a turn")
		}
		r.do(writer, deleteA)
		release()
		synctest.Wait()
		if got := reader.replies(); len(got) != 1 || len(got[0].body) != acl.New(guarded.ACL...).Size()+proto.StatSize {
			t.Errorf("got %d frames, or a wrong ACL", len(got))
		}
	})
}

func TestALongACLIsReadOnceForAllWatchersAndStillHidesEvents(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		writer, stranger, guarded := r.open(on), r.open(on), createGuarded("/a", commitUnits)
		guarded.ACL = []acl.Entry{acl.Anyone(acl.Write), {Perms: acl.Read, Scheme: "auth"}, guarded.ACL[1]}
		watchers := []*conn{stranger}
		for range 20 {
			watchers = append(watchers, r.open(on))
			r.do(watchers[len(watchers)-1], logIn("ann:pw"))
		}
		for _, c := range watchers {
			r.do(c, proto.Request{Op: proto.OpAddWatch, Path: "/a"})
		}
		r.do(writer, logIn("ann:pw"), guarded)
		var steps int
		on.betweenSteps = func() { steps++ }
		r.do(writer, proto.Request{Op: proto.OpMulti, Parts: slices.Repeat([]proto.Request{{Op: proto.OpSetData, Path: "/a", Version: proto.AnyVersion}}, 2)})
		if steps != 1 {
			t.Errorf("the events cost as much as %d readings of the ACL", steps)
		}
		stranger.want()
		for _, c := range watchers[1:] {
			c.want("event", "event", "event")
		}
	})
}
