package bucket_test

import (
	"crypto/rand"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/purge"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/wal"
)

// diffRig is a cluster that has shipped two epochs, each as two segments of three transactions.
type diffRig struct {
	*cluster
	bucket.DiffRequest
	segments []string
	// meanwhile is called at each transaction.
	meanwhile func()
}

func onDiffRig(t *testing.T, test func(*testing.T, *diffRig)) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		c.config.MinSnapshotInterval, c.config.Terms = day, bucket.Terms{bucket.NewTerm(0, 0)}
		_, stop := c.ship()
		for i := range 12 {
			if i == 6 {
				c.leapTo = zxid.Make(zxid.Epoch(c.history[0].zxid)+1, 1)
			}
			if c.commit([]byte(rand.Text()), 0); i%3 == 2 {
				time.Sleep(c.config.Interval)
			}
		}
		stop()
		r := &diffRig{cluster: c, segments: c.store.keys("1/logs/"), meanwhile: func() {}}
		if len(r.segments) != 4 {
			t.Fatalf("it has shipped %q", r.segments)
		}
		r.DiffRequest = bucket.DiffRequest{
			Stamp:  bucket.Stamp{Identity: c.timeline.Identity, Terms: c.config.Terms},
			Theirs: r.at(2), Join: r.record(r.at(11)), MaxBytes: math.MaxInt64,
		}
		test(t, r)
	})
}

// at returns the zxid of the nth transaction, from 1.
func (r *diffRig) at(n int) int64 { return r.history[n-1].zxid }

func (r *diffRig) record(z int64) wal.Record {
	record, err := wal.Lookup(os.DirFS(r.logs), z)
	r.must(err)
	return record
}

func (r *diffRig) read() (base wal.Record, got []wal.Record, err error) {
	base, err = r.bucket.ReadDiff(r.t.Context(), r.DiffRequest, func(record wal.Record) error {
		got = append(got, slices.Clone(record))
		r.meanwhile()
		return nil
	})
	return base, got, err
}

// wantWhole compares the base and all that follows it with the log.
func (r *diffRig) wantWhole() {
	r.t.Helper()
	var want []wal.Record
	for _, s := range r.history {
		if s.zxid <= r.Theirs {
			want = nil
		}
		if s.zxid <= r.Join.Zxid() {
			want = append(want, r.record(s.zxid))
		}
	}
	base, got, err := r.read()
	if got = slices.Insert(got, 0, base); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
		r.t.Errorf("from %#x to %#x, got %d transactions and %v, want the log's %d", r.Theirs, r.Join.Zxid(), len(got), err, len(want))
	}
}

func TestADiffFromTheBucketIsTheLogBetweenAnyTwoZxids(t *testing.T) {
	onDiffRig(t, func(_ *testing.T, r *diffRig) {
		ends := []int64{r.at(6) + 1, r.at(7) - 1} // Neither names a transaction here.
		for _, s := range r.history {
			ends = append(ends, s.zxid)
		}
		for _, r.Theirs = range ends {
			for _, s := range r.history {
				if r.Join = r.record(s.zxid); s.zxid > r.Theirs {
					r.wantWhole()
				}
			}
		}
	})
}

func TestADiffFromTheBucketIsRefusedOnAnyDoubt(t *testing.T) {
	const lacks, foreign = "lacks some of the transactions", "does not have this server's transaction"
	for name, test := range map[string]struct {
		spoil func(*diffRig)
		want  string
	}{
		"the base has expired":      {func(r *diffRig) { r.store.remove(r.segments[0]) }, lacks},
		"an epoch's end is lost":    {func(r *diffRig) { r.store.remove(r.segments[1]) }, lacks},
		"the join is not shipped":   {func(r *diffRig) { r.store.remove(r.segments[3]) }, lacks},
		"a checksum fails":          {func(r *diffRig) { r.store.flip(r.segments[1], 10) }, "its checksum does not match"},
		"the join's checksum fails": {func(r *diffRig) { r.store.flip(r.segments[3], 10) }, "its checksum does not match"},
		"a segment has a hole": {func(r *diffRig) {
			r.must(r.bucket.PutSegment(r.t.Context(), r.timeline, r.at(3), r.record(r.at(4)), r.record(r.at(6))))
		}, "goes from"},
		"the join is another":        {func(r *diffRig) { r.Join[0] ^= 1 }, foreign},
		"the join's zxid is skipped": {func(r *diffRig) { r.Join = r.record(r.at(6)); r.Join[19]++ }, foreign},
		"a later timeline has begun": {func(r *diffRig) { r.begin(r.timeline.Next()) }, "is not this server's"},
		"it is another cluster's":    {func(r *diffRig) { r.Stamp.Identity = bucket.NewIdentity() }, "is not this server's"},
		"another term wrote the middle": {func(r *diffRig) {
			own := r.Stamp.Terms[0]
			r.Stamp.Terms = bucket.Terms{own, bucket.NewTerm(r.at(3), 0), {ID: own.ID, After: bucket.Zxid(r.at(6))}}
		}, "a term that this server does not know"},
	} {
		t.Run(name, func(t *testing.T) {
			onDiffRig(t, func(t *testing.T, r *diffRig) {
				test.spoil(r)
				if _, _, err := r.read(); err == nil || !strings.Contains(err.Error(), test.want) {
					t.Errorf("got %v, want %q", err, test.want)
				}
			})
		})
	}
}

func TestADiffFromTheBucketStopsAtItsLimit(t *testing.T) {
	onDiffRig(t, func(t *testing.T, r *diffRig) {
		r.Theirs, r.Join = r.at(1), r.record(r.at(6))
		r.MaxBytes = int64(5 * len(r.Join))
		r.wantWhole()
		r.MaxBytes--
		if _, got, err := r.read(); !errors.Is(err, ensemble.ErrLongDiff) || len(got) != 4 {
			t.Errorf("past the limit, got %d transactions and %v", len(got), err)
		}

		r.Join = r.record(r.at(12))
		r.store.takeCalls("")
		_, _, err := r.read()
		if fetched := r.store.takeCalls("get 1/logs/"); !errors.Is(err, ensemble.ErrLongDiff) || len(fetched) > 0 {
			t.Errorf("the listing shows that it is too long, yet it fetched %q and got %v", fetched, err)
		}
	})
}

func TestADiffFromTheBucketGoesOnThroughAMerge(t *testing.T) {
	onDiffRig(t, func(t *testing.T, r *diffRig) {
		_, stop := r.ship()
		r.write(80)
		r.Join = r.record(r.at(len(r.history)))
		listed := r.store.keys("1/logs/")
		r.meanwhile = func() {
			r.meanwhile = func() {}
			r.write(30)
			stop()
		}
		r.wantWhole()
		if slices.Contains(r.store.keys("1/logs/"), listed[len(listed)-1]) {
			t.Error("nothing has been merged")
		}
	})
}
