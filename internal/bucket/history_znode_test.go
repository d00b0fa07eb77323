package bucket_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/purge"
)

func TestVersionsComeNewestFirstInPagesAndAcrossAFork(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		for range 2 {
			_, stop := c.ship()
			c.write(5)
			stop()
			c.beginAt(c.timeline.Next(), c.tree.Zxid())
		}
		var got []string
		for q := (bucket.VersionQuery{Path: "/", Limit: 4}); ; {
			page, err := c.bucket.ReadVersions(t.Context(), q)
			c.must(err)
			for _, v := range page.Versions {
				got = append(got, fmt.Sprint(v.Timeline, ":", v.Version))
			}
			if got = append(got, string(page.End)); page.Next == nil {
				break
			}
			q.From = *page.Next
		}
		if want := "[2:10 2:9 2:8 2:7 limit 2:6 1:5 1:4 1:3 limit 1:2 1:1 window]"; fmt.Sprint(got) != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

var historySeeds = flag.Uint64("history-seeds", 12, "how many random histories to search")

func TestVersionsAgreeWithAModelAndWithThePlainScan(t *testing.T) {
	for seed := range *historySeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := seeded.New(seed, 0)
			var policy purge.BucketPolicy
			if seed%3 == 1 {
				policy.Window = 12 * time.Second
			}
			onCluster(t, policy, func(t *testing.T, c *cluster) {
				s := newScribe(c)
				isWhole := s.writeRandomly(r) && policy.Window == 0
				if len(c.store.keys(fmt.Sprint(c.timeline.Timeline, "/index/"))) == 0 {
					t.Fatal("nothing was indexed")
				}
				s.compareQueries(r, isWhole, true)
				s.compareLogs(r)
				s.spoil(r, "/index/")
				s.compareQueries(r, isWhole, true)
				s.compareLogs(r)
				s.spoil(r, "/logs/")
				s.compareQueries(r, false, false)
			})
		})
	}
}

// writeRandomly reports whether every transaction was shipped.
func (s *scribe) writeRandomly(r seeded.Random) (isWhole bool) {
	isWhole = true
	for term := range r.Between(1, 4) {
		switch {
		case term == 0:
		case r.OneIn(2):
			s.fork(seeded.Pick(r, s.versions...).Zxid)
		case r.OneIn(3):
			s.record(randomTxn(r))
			s.loseLogs()
			isWhole = false
		default:
			s.leapTo = zxid.Make(zxid.Epoch(s.tree.Zxid())+1, 1)
		}
		shipper, stop := s.ship()
		for range r.Between(40, 130) {
			for range seeded.Pick(r, 1, 1, 3, 25) {
				s.record(randomTxn(r))
			}
			if time.Sleep(r.UpTo(500 * time.Millisecond)); r.OneIn(40) {
				shipper.ShipSnapshot()
			}
		}
		time.Sleep(2 * s.config.Heartbeat) // Only a heartbeat can show that the last segment is missing.
		stop()
	}
	return isWhole
}

// spoil damages, removes or swaps some of the objects in one kind of folder.
func (s *scribe) spoil(r seeded.Random, kind string) {
	keys := slices.DeleteFunc(s.store.keys(""), func(key string) bool { return !strings.Contains(key, kind) })
	r.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	for _, key := range keys[:min(len(keys), 4)] {
		switch other := s.store.objects[keys[len(keys)-1]]; r.IntN(5) {
		case 0:
			s.store.remove(key)
		case 1:
			s.store.objects[key] = other
		default:
			s.store.flip(key, r.IntN(len(s.store.objects[key])))
		}
	}
}

// compareQueries allows, among damaged segments, for an index to show what the plain scan cannot.
func (s *scribe) compareQueries(r seeded.Random, isWhole, segmentsAreSound bool) {
	indexed, plain := bucket.New(ranged{s.store}, ""), bucket.New(unindexed{s.store}, "")
	for _, path := range []string{"/seldom", seeded.Pick(r, "/", "/a", "/a/x", "/b", "/b/7", "/never")} {
		q := bucket.VersionQuery{
			Path: path, Kinds: bucket.VersionKinds(r.IntN(3)), Limit: seeded.Pick(r, 23, 100, 5000), MaxBytes: seeded.Pick[int64](r, 0, 1000), OneCore: r.OneIn(2),
		}
		if r.OneIn(3) {
			q.From.Zxid = seeded.Pick(r, s.versions...).Zxid
		}
		fast, slow := pages(s.t, indexed, q), pages(s.t, plain, q)
		s.checkPages(q, fast, isWhole)
		s.checkPages(q, slow, isWhole)
		if diff := cmp.Diff(lines(slow), lines(fast)); diff != "" && segmentsAreSound {
			s.t.Fatalf("%+v: the index changes the answer:\n%s", q, diff)
		}
	}
}

func (s *scribe) compareLogs(r seeded.Random) {
	from := bucket.Target{Zxid: seeded.Pick(r, 0, seeded.Pick(r, s.versions...).Zxid)}
	for _, path := range []string{"/seldom", "/a/x", "/b/7"} {
		fast, slow := &subtreeLog{path: path}, &subtreeLog{path: path}
		s.must(bucket.New(ranged{s.store}, "").ReadLogWithin(s.t.Context(), s.timeline, from, path, fast))
		s.must(s.bucket.ReadLog(s.t.Context(), s.timeline, from, slow))
		if diff := cmp.Diff(slow.lines, fast.lines); diff != "" {
			s.t.Fatalf("the index changes the log of %s:\n%s", path, diff)
		}
	}
}

// checkPages wants every version but those that the pages say they have passed over.
func (s *scribe) checkPages(q bucket.VersionQuery, pages []bucket.VersionPage, isWhole bool) {
	want := s.want(q)
	for _, page := range pages {
		if len(page.Versions) > q.Limit || isWhole && page.End != bucket.EndLimit && page.End != bucket.EndWindow {
			s.t.Fatalf("%+v: a page has %d versions, and ends with %q", q, len(page.Versions), page.End)
		}
		for _, got := range page.Versions {
			if len(want) == 0 {
				s.t.Fatalf("%+v: %s is one too many", q, describe(got))
			}
			if got.Author == nil && !isWhole { // It may have been named in what is lost.
				got.Author = want[0].Author
			}
			if describe(got) != describe(want[0]) {
				s.t.Fatalf("%+v: got %s, want %s", q, describe(got), describe(want[0]))
			}
			want = want[1:]
		}
		if page.End != bucket.EndLimit && !isWhole {
			want = slices.DeleteFunc(want, func(v bucket.Version) bool {
				return v.Zxid <= page.Reached.Zxid && (page.Next == nil || v.Zxid > page.Next.Zxid)
			})
		}
	}
	if len(want) > 0 {
		s.t.Fatalf("%+v: %d versions are missing, from %s back", q, len(want), describe(want[0]))
	}
}

func TestPagesSayWhereAGapOrDamageIsAndGoOnPastIt(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		_, stop := c.ship()
		c.write(7)
		stop()
		segments := c.store.keys("1/logs/")
		c.store.remove(segments[0], segments[2])
		c.store.flip(segments[4], -1)
		var got []string
		for _, page := range pages(t, c.bucket, bucket.VersionQuery{Path: "/"}) {
			got = append(got, fmt.Sprint(len(page.Versions), " ", page.End, " ", page.Reached.Zxid-c.timeline.Base, " ", errors.Is(page.Damage, bucket.ErrDamaged)))
		}
		if want := []string{"2 damage 0x5 true", "1 gap 0x3 false", "1 window 0x1 false"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestOneTransactionsDeletesComeInPagesOfBoundedSize(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		s := newScribe(c)
		_, stop := s.ship()
		s.set("/dir", strings.Repeat("larger than a page", 100))
		x := txn.Txn{Header: txn.Header{Session: 1}, Change: txn.Change{Type: proto.OpCloseSession}}
		for i := range 50 {
			x.Ephemerals = append(x.Ephemerals, fmt.Sprintf("/dir/%05d", i))
		}
		s.record(x)
		stop()
		q := bucket.VersionQuery{Path: "/dir", Limit: 100, MaxBytes: 200}
		all := pages(t, c.bucket, q)
		s.checkPages(q, all, true)
		var sizes []int
		for _, page := range all {
			sizes = append(sizes, len(page.Versions))
		}
		if want := []int{20, 20, 10, 1}; !slices.Equal(sizes, want) {
			t.Errorf("the pages have %v versions, want %v", sizes, want)
		}
	})
}

func TestSearchReportsProgressAndStopsWithItsContext(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		_, stop := c.ship()
		c.write(20)
		stop()
		var last, all int64
		_, err := c.bucket.ReadVersions(t.Context(), bucket.VersionQuery{Path: "/never", Progress: func(_ int, done, total int64) {
			if done < last || done > total {
				t.Errorf("%d of %d came after %d", done, total, last)
			}
			last, all = done, total
		}})
		if err != nil || last != all || all == 0 {
			t.Errorf("it ended at %d of %d, with %v", last, all, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		_, err = c.bucket.ReadVersions(ctx, bucket.VersionQuery{Path: "/never", Progress: func(int, int64, int64) { cancel() }})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
