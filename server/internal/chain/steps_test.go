package chain

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

const many = 20 * commitUnits

func create(path string, mode proto.CreateMode, size int) proto.Request {
	return proto.Request{Op: proto.OpCreate, Path: path, Mode: mode, Data: make([]byte, size), ACL: acl.Open.Entries()}
}

func read(op proto.Op, path string) proto.Request { return proto.Request{Op: op, Path: path} }

func child(i int) string { return fmt.Sprint("/dir/", i) }

func createChildren(mode proto.CreateMode) (multi proto.Request) {
	multi.Op = proto.OpMulti
	for i := range many {
		multi.Parts = append(multi.Parts, create(child(i), mode, 0))
	}
	return multi
}

// try runs one read as far as it can go without waiting.
func (c *conn) try(req proto.Request) progress {
	return c.runLocked(firstSlice(c.decode(c.frames(req))), sliceUnits, false)
}

func TestReadsGoOnDuringALargeTransactionAndNoneShowsHalfOfIt(t *testing.T) {
	for name, c := range map[string]struct {
		before  []proto.Request
		large   proto.Request
		was     proto.Code // Of each child.
		parents int        // That go too.
	}{
		"multi": {nil, createChildren(proto.Persistent), proto.NoNode, 0},
		"close": {[]proto.Request{createChildren(proto.Ephemeral)}, proto.Request{Op: proto.OpCloseSession}, proto.OK, 0},
		"recursive remove": {
			[]proto.Request{createChildren(proto.Persistent)},
			proto.Request{Op: proto.OpMulti, Parts: []proto.Request{{Op: proto.OpRemoveRecursive, Path: "/dir", Limit: proto.NoLimit}}}, proto.OK, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
				author, watcher, bystander := r.open(on), r.open(on), r.open(on)
				r.do(author, append([]proto.Request{create("/dir", 0, 0), createA}, c.before...)...)
				r.do(watcher, proto.Request{Op: proto.OpAddWatch, Path: "/dir", WatchKind: proto.AddRecursive})
				before, steps, events := on.tree.Zxid(), 0, 0
				on.betweenSteps = func() {
					if on.commit.applying == 0 {
						return
					}
					steps++
					events += len(watcher.replies())
					for _, req := range []proto.Request{existsA, {Op: proto.OpPing}} {
						if bystander.try(req); !slices.EqualFunc(bystander.replies(), []int64{before}, func(r reply, z int64) bool { return r.Zxid == z }) {
							t.Fatalf("at step %d, %v was not answered as of zxid %d", steps, req.Op, before)
						}
					}
					for _, path := range []string{child(0), child(many / 2), child(many - 1)} {
						if bystander.try(read(proto.OpExists, path)).ran == 1 && (bystander.replies()[0].Code != c.was || events > 0) {
							t.Fatalf("at step %d, after %d events, %s was answered", steps, events, path)
						}
					}
					for _, req := range []proto.Request{read(proto.OpGetChildren, "/dir"), read(proto.OpGetAllChildrenNumber, "/"), read(proto.OpListRecursive, "/")} {
						if bystander.try(req).obstacle != halfApplied {
							t.Fatalf("at step %d, %v did not wait", steps, req.Op)
						}
					}
				}
				r.do(author, c.large)
				if steps < 2*many/commitUnits || events == 0 || events+len(watcher.replies()) != many+c.parents {
					t.Errorf("readers were let in %d times, and saw %d events", steps, events)
				}
			})
		})
	}
}

func TestReadersAreLetInBetweenTheWritesOfALargeBatch(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		writer, reader, seen := r.open(on), r.open(on), map[int64]bool{}
		on.betweenSteps = func() {
			reader.try(existsA)
			seen[reader.replies()[0].Zxid] = true
		}
		r.do(writer, create("/1", 0, 600<<10), create("/2", 0, 600<<10))
		if !seen[on.tree.Zxid()-1] {
			t.Errorf("a reader saw only %v", seen)
		}
	})
}

func TestALongReplyIsEncodedWithNoLockAndShowsOneMoment(t *testing.T) {
	for _, long := range []proto.Request{
		{Op: proto.OpGetChildren, Path: "/dir", Watch: true},
		read(proto.OpGetEphemerals, "/dir"),
		{Op: proto.OpMultiRead, Parts: []proto.Request{read(proto.OpGetChildren, "/dir")}},
		{Op: proto.OpFilteredList, Path: "/dir", Details: proto.Details{Filter: proto.EphemeralChildren}},
		{Op: proto.OpDetailedList, Path: "/dir", Details: proto.Details{WithStat: true, WithData: true}},
		{Op: proto.OpListRecursive, Path: "/dir", Limit: proto.NoLimit},
		{Op: proto.OpListPage, Path: "/dir", Limit: proto.NoLimit},
	} {
		onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
			reader, writer := r.open(on), r.open(on)
			r.do(reader, create("/dir", 0, 0), createChildren(proto.Ephemeral), proto.Request{Op: proto.OpGetChildren, Path: "/dir", Watch: true})
			r.do(writer, proto.Request{Op: proto.OpSetData, Path: "/dir", Version: proto.AnyVersion}) // The cache is then out of date.
			release := holdTurns(on)
			reader.send(long)
			if got := r.do(writer, proto.Request{Op: proto.OpDelete, Path: child(0), Version: proto.AnyVersion}, existsA); len(got) != 2 {
				t.Fatalf("%v held up another client, who got %v", long.Op, got)
			}
			release()
			synctest.Wait()
			got := reader.replies()
			if len(got) != 2 || got[1].Xid != proto.XidEvent {
				t.Fatalf("%v got %d frames, want its reply and then an event", long.Op, len(got))
			}
			body := jute.NewReader(got[0].body)
			if long.Op == proto.OpMultiRead {
				proto.ReadMultiHeader(body)
			}
			if names := body.Texts(); len(names) != many {
				t.Errorf("%v lists %d names, want %d", long.Op, len(names), many)
			}
		})
	}
}

func TestALongReadIsNotLeftToACommit(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		r.do(c, create("/dir", 0, 0), createChildren(proto.Persistent))
		if c.send(createA, existsA, read(proto.OpGetChildren, "/dir"), deleteA); c.Queued() != 2 {
			t.Errorf("%d requests wait for the commit, want the create and the exists", c.Queued())
		}
		if r.settle(); len(c.replies()) != 4 {
			t.Error("a request was lost")
		}
	})
}

func TestRestoringManyWatchesTakesManySlices(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c, w := r.open(on), new(proto.Watches)
		for i := range many {
			w.Exist = append(w.Exist, child(i))
		}
		req := proto.Request{Op: proto.OpSetWatches, Watches: w}
		if c.try(req); on.watches.Len() != sliceUnits {
			t.Errorf("one slice set %d watches", on.watches.Len())
		}
		if got := r.do(c, req); len(got) != 1 || on.watches.Len() != many {
			t.Errorf("got %d frames, and %d watches", len(got), on.watches.Len())
		}
	})
}

func TestASliceEndsAtItsCostWhateverItsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		c, guarded := r.open(r.leader.Chain), create("/guarded", 0, 0)
		guarded.ACL = append(guarded.ACL, acl.Entry{Perms: acl.Read, Scheme: "digest", ID: "a:" + strings.Repeat("x", 100<<10)})
		r.do(c, create("/large", 0, 100<<10), guarded)
		for _, req := range []proto.Request{read(proto.OpGetData, "/large"), read(proto.OpExists, "/guarded"), read(proto.OpExists, strings.Repeat("/x", 50<<10))} {
			if done := c.runLocked(firstSlice(c.decode(c.frames(slices.Repeat([]proto.Request{req}, 128)...))), sliceUnits, false); done.ran == 0 || done.ran > 3 {
				t.Errorf("%d of %v %.10s ran under one lock", done.ran, req.Op, req.Path)
			}
			c.replies()
		}
	})
}

func TestAReadAmidARandomMultiIsAsBeforeIt(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		random, paths := rand.New(rand.NewPCG(1, 2)), []string{"/", "/a", "/b", "/a/a", "/a/b", "/b/a", "/a/a/a"}
		var reads []proto.Request
		for _, path := range paths {
			for _, op := range []proto.Op{proto.OpExists, proto.OpGetData, proto.OpGetChildren2, proto.OpGetACL} {
				reads = append(reads, read(op, path))
			}
		}
		writer, reader, before, answered := r.open(on), r.open(on), []reply(nil), 0
		on.commit.outcome.AfterPart = func() { on.spend(commitUnits) }
		on.betweenSteps = func() {
			for i, req := range reads {
				if on.commit.applying == 0 || reader.try(req).ran == 0 {
					continue
				}
				answered++
				if got, want := reader.replies()[0], before[i]; got.Code != want.Code || got.Zxid != want.Zxid || !bytes.Equal(got.body, want.body) {
					t.Fatalf("%v %s got %v, and before the multi %v", req.Op, req.Path, got, want)
				}
			}
		}
		for range 1000 {
			before = r.do(reader, reads...)
			multi := proto.Request{Op: proto.OpMulti}
			for range 1 + random.IntN(4) {
				part := create(paths[1+random.IntN(len(paths)-1)], 0, 1)
				part.Op, part.Version = []proto.Op{proto.OpCreate, proto.OpDelete, proto.OpSetData}[random.IntN(3)], proto.AnyVersion
				multi.Parts = append(multi.Parts, part)
			}
			r.do(writer, multi)
		}
		if answered < 1000 {
			t.Errorf("only %d reads went on", answered)
		}
	})
}

func TestReadersAreLetInWhileManySessionsDropTheirWatches(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		const sessions = 20
		var all []*conn
		for range sessions {
			c := r.open(on)
			for i := range commitUnits / 2 {
				c.watch(child(i), watch.Data)
			}
			all = append(all, c)
		}
		steps := 0
		on.betweenSteps = func() { steps++ }
		for _, c := range all {
			c.send(proto.Request{Op: proto.OpCloseSession})
		}
		if r.commit(); steps != sessions/2 {
			t.Errorf("they were let in %d times", steps)
		}
		for _, c := range all {
			c.out.Close()
		}
	})
}

func TestWritesCommitWhileALargeMultiReadLooksUpItsPathsAndItStillShowsOneMoment(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		reader, writer := r.open(on), r.open(on)
		r.do(writer, create("/dir", 0, 0), createChildren(proto.Persistent))
		large := proto.Request{Op: proto.OpMultiRead, Parts: []proto.Request{
			read(proto.OpExists, ""), read(proto.OpGetChildren2, "/dir/4"), read(proto.OpGetData, "/dir/4/new"), read(proto.OpGetData, "/a"),
			{Op: proto.OpListRecursive, Path: "/dir/5", Limit: proto.NoLimit},
		}}
		for i := range many {
			large.Parts = append(large.Parts, read(proto.OpGetData, child(i)))
		}
		writes := []proto.Request{
			{Op: proto.OpSetData, Path: child(1), Data: []byte("set"), Version: proto.AnyVersion},
			{Op: proto.OpDelete, Path: child(2), Version: proto.AnyVersion},
			{Op: proto.OpSetACL, Path: child(3), ACL: []acl.Entry{acl.Anyone(acl.Admin)}, Version: proto.AnyVersion},
			create("/dir/4/new", 0, 1), createA, create("/dir/5/a", 0, 0), create("/dir/5/a/b", 0, 0),
		}
		paused := make(chan struct{})
		on.betweenSteps = func() { paused <- struct{}{} }
		reader.send(large)
		var steps int
		for ; reader.out.Frames() == 0; steps++ {
			if steps < len(writes) && len(r.do(writer, writes[steps])) != 1 {
				t.Fatalf("at step %d, a write was held up", steps)
			}
			<-paused
			synctest.Wait()
		}
		surveyed := reader.replies()[0]
		on.betweenSteps = func() {}
		if atRest := r.do(reader, large)[0]; steps < many/sliceUnits || !bytes.Equal(surveyed.body, atRest.body) || on.changes.surveys.Load() != 0 {
			t.Errorf("after %d steps, the reply is not that of one moment, or the survey goes on", steps)
		}
	})
}
