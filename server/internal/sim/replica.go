package sim

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/wal"
)

// replica is a [bucket.Follower] and its tree, without the server round them. It lasts for the whole run.
type replica struct {
	w        *world
	random   seeded.Random
	follower *bucket.Follower
	loader   *tree.Loader // Nil while it has no tree.
	due      base.Signal  // Cuts its pause short.

	at    bucket.Position // Of the last state that it showed.
	shown *write
	// owners is how many the bucket had had when it last got an answer from there.
	owners int
}

// replicaStream is far from the streams of the others, whose choices the replica then does not change.
const replicaStream = math.MaxUint32

func (w *world) startReplica() {
	r := &replica{w: w, random: seeded.New(w.seed, replicaStream), due: base.NewSignal()}
	w.replica, r.follower = r, bucket.New(slowReader{replica: r}, "").Follow(w.beat)
	pause := seeded.Pick(r.random, w.beat/2, w.beats(2), w.beats(8)) // A slow one meets merges, purges and several owners at once.
	w.spawn(func() {
		for ; w.ctx.Err() == nil; r.step() {
			d := r.random.UpTo(pause)
			w.unlocked(func() {
				select {
				case <-r.due:
				case <-time.After(d):
				case <-w.ctx.Done():
				}
			})
		}
	})
}

// noteUpload has the replica poll at once if the upload has come after a notice, and so may not count.
func (r *replica) noteUpload() {
	if r.w.store.hasNotice() {
		r.due.Send()
	}
}

func (all objects) hasNotice() bool {
	owners := all.page("owners/", "", len(all))
	return len(owners) > 0 && owners[len(owners)-1].Size == 0
}

func (r *replica) step() {
	w, err, owners := r.w, bucket.ErrMustLoad, len(r.w.owners)
	if r.loader != nil {
		isExact, kept := r.random.OneIn(3), w.kept
		w.unlocked(func() { err = r.follower.Poll(w.ctx, isExact, r.apply) })
		if f := r.follower; isExact && err == nil && f.Zxid >= f.Known && !w.wasDamaged && !r.shown.holds(kept) {
			w.violate(ReplicaSync, "it answers with %v, which lacks %v", r.shown, kept)
		}
	}
	if r.checkCounts(); errors.Is(err, bucket.ErrMustLoad) {
		w.note("the replica loads: %v", err)
		loader := new(tree.Loader)
		w.unlocked(func() { r.loader, err = nil, r.follower.Load(w.ctx, loader) })
		if err == nil && (loader.Mismatch == 0 || !w.wasDamaged) { // It would refuse what damage has mixed.
			r.loader = loader
			r.show()
		}
	}
	if err != nil {
		w.note("the replica falls short: %v", err)
	} else {
		r.owners = owners
	}
}

func (r *replica) apply(records []wal.Record) error {
	r.w.mu.Lock()
	defer r.w.mu.Unlock()
	for _, record := range records {
		if err := r.loader.Apply(record); err != nil {
			return err
		}
	}
	r.show()
	return nil
}

func (r *replica) show() {
	w, at := r.w, r.follower.Position
	var names []string
	for name := range r.loader.Tree.Children("/") {
		names = append(names, string(name))
	}
	head := w.headOf(names, "the replica")
	if head == nil {
		return
	}
	at.Zxid = bucket.Zxid(r.loader.Tree.Zxid())
	w.note("the replica shows %v at %v on timeline %d", head, at.Zxid, at.Timeline.Timeline)
	switch w.counts[replicaStates]++; {
	case r.loader.Mismatch != 0:
		w.violate(OneHistory, "the replica's digest is wrong at %#x", r.loader.Mismatch)
	case at.Timeline.ID != r.at.Timeline.ID:
	// Past an owner that it has missed, the bucket may no longer say how far the one before counts. It must still have lost nothing.
	case at.Branch != r.at.Branch && !w.wasDamaged && (len(w.owners) < r.owners+2 || !head.holds(r.shown)):
		w.violate(ReplicaGoesOn, "it has had to give up %v at %v", r.shown, r.at.Zxid)
	case at.Zxid < r.at.Zxid || at.Branch == r.at.Branch && !head.holds(r.shown):
		w.violate(ReplicaGoesOn, "it shows %v at %v, after %v at %v", head, at.Zxid, r.shown, r.at.Zxid)
	}
	r.at, r.shown = at, head
}

// checkCounts requires that no fork has cut the timeline short of what the replica showed.
func (r *replica) checkCounts() {
	w := r.w
	for _, o := range slices.Backward(w.owners) {
		if o.Timeline.ID == r.at.Timeline.ID {
			if o != w.owner() && r.at.Zxid > o.endsAt && !w.wasDamaged {
				w.violate(Replaced, "the replica has shown %v, and its timeline ends at %v", r.at.Zxid, o.endsAt)
			}
			return
		}
	}
}

// awaitReplica allows for its longest pauses. After damage, it may rightly wait for a history that will not come back.
func (w *world) awaitReplica(want *restored) {
	r := w.replica
	for deadline := w.now() + w.patience(); !w.wasDamaged && (r.loader == nil || !r.shown.holds(want.head)); w.runFor(w.beat) {
		if w.now() > deadline {
			w.violate(ReplicaFollows, "it shows %v at %v, and the bucket has %v", r.shown, r.at.Zxid, want.head)
		}
	}
}

// slowReader lets the bucket change between any two of the replica's requests, and now and then change hands.
type slowReader struct {
	objects // Only for the methods that write, and fail.
	*replica
}

func (s slowReader) await(ctx context.Context) error {
	if s.w.store.hasNotice() && !s.random.OneIn(10) { // Or else the successor's claim would nearly always come first.
		return ctx.Err()
	}
	delay := s.random.UpTo(s.w.latency)
	if s.random.OneIn(20) {
		delay = s.random.UpTo(s.w.beats(hangBeats))
	}
	s.w.sleep(ctx, delay)
	return ctx.Err()
}

func (s slowReader) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	if err := s.await(ctx); err != nil {
		return nil, err
	}
	return s.w.store.Get(ctx, key)
}

func (s slowReader) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	if err := s.await(ctx); err != nil {
		return nil, err
	}
	return s.w.store.List(ctx, folder)
}
