package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// madeHistory is a timeline whose objects a test chooses. Point 0 is its base,
// and point i is made at second 2i, so that odd seconds fall between two.
type madeHistory struct {
	t        *testing.T
	bucket   *Bucket
	timeline Timeline
	zxids    []int64
}

func second(n int) time.Time { return time.Unix(1_700_000_000+int64(n), 0).UTC() }

// newMadeHistory starts a new epoch at each of the points in elections.
func newMadeHistory(t *testing.T, points int, elections ...int) *madeHistory {
	h := &madeHistory{t: t, bucket: New(dirstore.Open(t.TempDir()), t.TempDir()), zxids: []int64{1}}
	h.timeline = Timeline{Identity: NewIdentity(), Base: 1}
	for i := 1; i < points; i++ {
		next := h.zxids[i-1] + 1
		if slices.Contains(elections, i) {
			next = zxid.Make(zxid.Epoch(next)+1, 1)
		}
		h.zxids = append(h.zxids, next)
	}
	return h
}

func (h *madeHistory) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// add stores the segment (after, last], or a snapshot if the two are equal.
func (h *madeHistory) add(after, last int) (key string) {
	var plain []byte
	if after < last {
		plain = wal.AppendHeader(nil)
	}
	for i := after + 1; i <= last; i++ {
		x := txn.Txn{Header: txn.Header{Zxid: h.zxids[i], TimeMs: second(2 * i).UnixMilli()}, Change: txn.Failure(proto.NoNode)}
		plain = wal.AppendRecord(plain, x.Append(nil))
	}
	p, err := h.bucket.pack(shipperEncoders, h.timeline.Identity, objectInfo{}, contents{fill: func(w *frameWriter) (label, error) {
		_, err := w.Write(plain)
		return label{After: Zxid(h.zxids[after]), Last: Zxid(h.zxids[last]), LastTime: second(2 * last)}, err
	}})
	h.must(err)
	defer p.Close()
	h.must(h.bucket.put(h.t.Context(), p))
	return p.key
}

func (h *madeHistory) spoil(key string) {
	body, err := h.bucket.store.Get(h.t.Context(), key)
	h.must(err)
	defer body.Close()
	all, err := io.ReadAll(body)
	h.must(err)
	all[len(all)/4] ^= 1
	h.must(h.bucket.store.Put(h.t.Context(), key, strings.NewReader(string(all)), int64(len(all))))
}

// trail is what a restore or a walk of the log was given.
type trail struct {
	zxids []int64
	gaps  []string
}

func (l *trail) LoadSnapshot(_ io.Reader, _ snapshot.Compression, last int64) error {
	l.zxids = []int64{last}
	return nil
}

func (l *trail) Apply(record wal.Record) error {
	l.zxids = append(l.zxids, record.Zxid())
	return nil
}

func (l *trail) Record(record wal.Record) bool { return l.Apply(record) == nil }

func (l *trail) Gap(after, last Zxid, damage error) bool {
	l.gaps = append(l.gaps, fmt.Sprint(after, " ", last, " ", damage != nil))
	return true
}

func (h *madeHistory) wantRestore(target Target, point int) {
	h.t.Helper()
	want := Point{Zxid(h.zxids[point]), second(2 * point)}
	plan, err := h.bucket.PlanRestore(h.t.Context(), h.timeline, target)
	if plan.Point != want || err != nil {
		h.t.Fatalf("the plan for %v is %+v, %v; want %v", target, plan, err, want)
	}
	var loaded trail
	var fetched int64
	options := RestoreOptions{To: want.Zxid, Progress: func(done, _ int64) { fetched = done }}
	reached, err := h.bucket.RestoreWith(h.t.Context(), h.timeline, &loaded, options)
	if from := slices.Index(h.zxids, int64(plan.Snapshot)); err != nil || reached != want || !slices.Equal(loaded.zxids, h.zxids[from:point+1]) {
		h.t.Fatalf("the restore to %v loaded %x and gave %v, %v", want, loaded.zxids, reached, err)
	}
	if fetched != plan.Bytes {
		h.t.Errorf("fetched %d bytes, and planned %d", fetched, plan.Bytes)
	}
}

func (h *madeHistory) wantRefusal(target Target, texts ...string) {
	h.t.Helper()
	plan, err := h.bucket.PlanRestore(h.t.Context(), h.timeline, target)
	if err == nil {
		_, err = h.bucket.RestoreWith(h.t.Context(), h.timeline, &trail{}, RestoreOptions{To: plan.Point.Zxid})
	}
	if !errors.Is(err, ErrNoPoint) && !errors.Is(err, ErrDamaged) {
		h.t.Fatalf("a restore to %v planned %+v and gave %v", target, plan, err)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			h.t.Errorf("%q does not say %q", err, text)
		}
	}
}

func TestEveryPointIsRestoredExactlyOrRefused(t *testing.T) {
	const points = 14
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 0))
			h := newMadeHistory(t, points, dice.IntN(points), dice.IntN(points))
			var logged, reachable [points + 1]bool
			for range 3 + dice.IntN(5) {
				after := dice.IntN(points - 1)
				last := min(after+1+dice.IntN(5), points-1)
				h.add(after, last)
				for i := after + 1; i <= last; i++ {
					logged[i] = true
				}
			}
			for _, at := range []int{dice.IntN(2), dice.IntN(points), dice.IntN(points)} {
				h.add(at, at)
				for i := at; i == at || logged[i]; i++ {
					reachable[i] = true
				}
			}
			h.must(h.bucket.putRecord(t.Context(), heartbeatKey(1), Heartbeat{Version: 1, Zxid: Zxid(h.zxids[points-1])}))

			var wantLog []int64
			for i := range points {
				// A time names a point only if what follows that point is known.
				for target, ok := range map[Target]bool{
					{Zxid: Zxid(h.zxids[i])}: reachable[i],
					{Time: second(2*i + 1)}:  reachable[i] && (logged[i+1] || i == points-1),
				} {
					if ok {
						h.wantRestore(target, i)
					} else {
						h.wantRefusal(target)
					}
				}
				if logged[i] {
					wantLog = append(wantLog, h.zxids[i])
				}
			}
			var walked trail
			if err := h.bucket.ReadLog(t.Context(), h.timeline, Target{}, &walked); err != nil || !slices.Equal(walked.zxids, wantLog) {
				t.Errorf("the log is %x, %v; want %x", walked.zxids, err, wantLog)
			}
		})
	}
}

func TestSnapshotWithNoLogsAroundItIsAPoint(t *testing.T) {
	h := newMadeHistory(t, 12)
	h.add(3, 3)
	h.add(8, 8)
	h.add(8, 11)
	h.wantRestore(Target{Zxid: 4}, 3)
	h.wantRestore(Target{Time: second(6)}, 3)
	nearest := "the nearest is zxid 0x4 (2023-11-14T22:13:26.000Z) or zxid 0x9 (2023-11-14T22:13:36.000Z)"
	h.wantRefusal(Target{Zxid: 6}, nearest)
	h.wantRefusal(Target{Time: second(7)}, nearest)
	h.wantRefusal(Target{Time: second(5)}, "the nearest is zxid 0x4 (")
	h.wantRefusal(Target{Zxid: 13}, "ends at 0xc")
}

func TestStartOfAnEpochIsThePointBeforeIt(t *testing.T) {
	for _, segmentEnd := range []int{2, 3} {
		h := newMadeHistory(t, 6, 3)
		h.add(0, 0)
		h.add(0, segmentEnd)
		h.add(segmentEnd, 5)
		h.wantRestore(Target{Zxid: 0x100000000}, 2)
		h.wantRefusal(Target{Zxid: 0x99}, "no transaction 0x99: it goes from 0x3 to 0x100000001")
		if _, err := h.bucket.RestoreWith(t.Context(), h.timeline, &trail{}, RestoreOptions{To: 0x99}); !errors.Is(err, ErrNoPoint) {
			t.Errorf("a restore to a zxid that never was gave %v", err)
		}
	}
}

func TestDamageCostsOnlyThePointsThatNeedIt(t *testing.T) {
	h := newMadeHistory(t, 10)
	h.add(0, 0)
	h.add(0, 3)
	unverified := h.add(3, 6)
	h.add(6, 9)
	h.spoil(unverified)
	h.wantRestore(Target{Zxid: 4}, 3)
	h.wantRestore(Target{Time: second(5)}, 2)
	h.wantRefusal(Target{Zxid: 5}, unverified, "nearest is zxid 0x4")
	h.wantRefusal(Target{Time: second(15)}, unverified, "nearest is zxid 0x4")
	h.wantRefusal(Target{}, unverified, "'paddock restore --config FILE --to-zxid 0x4'")

	var walked trail
	h.must(h.bucket.ReadLog(t.Context(), h.timeline, Target{Time: second(4)}, &walked))
	if got := fmt.Sprint(walked); got != "{[2 3 4 8 9 10] [0x4 0x7 true]}" {
		t.Errorf("the walk saw %s", got)
	}
}

func TestLogBlamesDamageOnlyForTheGapThatItMakes(t *testing.T) {
	h := newMadeHistory(t, 12)
	h.add(0, 0)
	h.add(0, 2)
	h.spoil(h.add(2, 4))
	h.add(4, 6)
	h.add(8, 11)
	var walked trail
	h.must(h.bucket.ReadLog(t.Context(), h.timeline, Target{}, &walked))
	if want := []string{"0x3 0x5 true", "0x7 0x9 false"}; !slices.Equal(walked.gaps, want) {
		t.Errorf("the gaps are %q, want %q", walked.gaps, want)
	}
}

// changingStore lets a test change the bucket just after a listing.
type changingStore struct {
	objectstore.Store
	afterList func()
}

func (s changingStore) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	defer s.afterList()
	return s.Store.List(ctx, folder)
}

func TestReadersListAgainBesideAMerge(t *testing.T) {
	readers := map[string]func(h *madeHistory, into *trail) error{
		"restore": func(h *madeHistory, into *trail) error {
			_, err := h.bucket.RestoreWith(t.Context(), h.timeline, into, RestoreOptions{To: 7})
			return err
		},
		"log": func(h *madeHistory, into *trail) error {
			into.zxids = []int64{1}
			return h.bucket.ReadLog(t.Context(), h.timeline, Target{}, into)
		},
	}
	for name, read := range readers {
		for _, listingIsTorn := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", listingIsTorn), func(t *testing.T) {
				h := newMadeHistory(t, 7)
				store := h.bucket.store.Store
				h.add(0, 0)
				parts := []string{h.add(0, 2), h.add(2, 4)}
				h.add(4, 6)
				if listingIsTorn { // It then has neither the whole nor all the parts.
					h.must(store.Delete(t.Context(), parts[1]))
				}
				merged := false
				h.bucket.store.Store = changingStore{store, func() {
					if !merged {
						merged = true
						h.add(0, 4)
						h.must(store.Delete(t.Context(), parts...))
					}
				}}
				var got trail
				if err := read(h, &got); err != nil || !slices.Equal(got.zxids, h.zxids) || got.gaps != nil {
					t.Errorf("got %v, %v", got, err)
				}
			})
		}
	}
}
