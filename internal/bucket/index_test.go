package bucket_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/objectstore/agestore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
	"github.com/paddock-zk/paddock/purge"
)

// writeSeconds ships a segment of some ten blocks in each second, and sets /seldom in every tenth. Its author is named only as that second begins.
func (s *scribe) writeSeconds(seconds int) {
	s.bucket.SetIndexSizes(500, 2000, 60_000)
	s.config.Interval = time.Second
	_, stop := s.ship()
	for second := range seconds {
		author := txn.Author{Users: []string{fmt.Sprint("digest:", second)}}
		s.record(txn.Txn{Header: txn.Header{Session: 1}, Change: txn.Failure(proto.NoNode), Author: author.Trailer(), HasDigest: true})
		for i := range 60 {
			s.set(fmt.Sprint("/hot", i%2), "value")
		}
		if second%10 == 3 {
			s.set("/seldom", "a secret")
		}
		time.Sleep(time.Second)
	}
	s.set("/hot0", strings.Repeat("enough for a round", 200))
	time.Sleep(10 * time.Second)
	stop()
}

// search checks the first page, and returns the requests for segments and for indexes.
func (s *scribe) search(b *bucket.Bucket, q bucket.VersionQuery) (whole, parts, indexes []string) {
	s.t.Helper()
	s.store.takeCalls("")
	page, err := b.ReadVersions(s.t.Context(), q)
	s.must(err)
	want := s.want(q)
	if want = want[:min(len(want), 100)]; !slices.EqualFunc(page.Versions, want, func(a, b bucket.Version) bool { return describe(a) == describe(b) }) {
		s.t.Errorf("%s: got %d versions, and want %d others", q.Path, len(page.Versions), len(want))
	}
	for _, call := range s.store.takeCalls("") {
		switch {
		case strings.HasPrefix(call, "get 1/logs/"):
			whole = append(whole, call)
		case strings.HasPrefix(call, "range 1/logs/"):
			parts = append(parts, call)
		case strings.Contains(call, " 1/index/"):
			indexes = append(indexes, call)
		}
	}
	return whole, parts, indexes
}

func TestSearchFetchesOnlyTheBlocksThatTouchTheZnodeOrNameItsAuthor(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		s := newScribe(c)
		s.writeSeconds(90)
		b, stored := bucket.New(ranged{c.store}, ""), len(c.store.keys("1/index/"))
		// The first 64 seconds had 32 small indexes, which full ones have replaced.
		if stored > 22 {
			t.Errorf("there are %d indexes", stored)
		}
		for path, want := range map[string]int{"/never": 0, "/seldom": 2 * 9} {
			whole, parts, indexes := s.search(b, bucket.VersionQuery{Path: path, Kinds: bucket.OwnChanges})
			if len(whole) > 0 || len(parts) != want || len(indexes) > 2*stored+want/2 {
				t.Errorf("%s took %d segments, %d blocks and %d reads of %d indexes", path, len(whole), len(parts), len(indexes), stored)
			}
		}
		// Its versions lie in the last four seconds, so it looks up the last 18 segments, which no full index has.
		whole, parts, indexes := s.search(b, bucket.VersionQuery{Path: "/hot0"})
		if slices.Sort(indexes); len(whole) > 1 || len(parts) > 80 || indexes[0] < "range "+c.store.keys("1/index/")[5] {
			t.Errorf("a hot znode took %d segments, %d blocks and %q", len(whole), len(parts), indexes)
		}
		log := &subtreeLog{path: "/seldom"}
		c.must(b.ReadLogWithin(t.Context(), c.timeline, bucket.Target{}, log.path, log))
		// It takes the first and the last, the run before the last, and the run of each change, where its author is named.
		if whole := c.store.takeCalls("get 1/logs/"); len(log.lines) != 9 || len(whole) != 3+9 {
			t.Errorf("the log has %d changes, from %d segments", len(log.lines), len(whole))
		}
		s.search(c.bucket, bucket.VersionQuery{Path: "/seldom"}) // Its store has no ranges.
	})
}

func TestLogOfAPathHasTheChecksOfIt(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		s := newScribe(c)
		s.writeSeconds(3)
		s.record(txn.Txn{Change: txn.Change{Type: proto.OpMulti}, Parts: []txn.Change{{Type: proto.OpCheck, Path: "/guard/lock"}}})
		s.writeSeconds(5)
		for _, path := range []string{"/guard", "/guard/lock"} {
			log := &subtreeLog{path: path}
			if c.must(bucket.New(ranged{c.store}, "").ReadLogWithin(t.Context(), c.timeline, bucket.Target{}, path, log)); len(log.lines) != 1 {
				t.Errorf("the log of %s has %q", path, log.lines)
			}
		}
	})
}

func TestNextShipperIndexesWhatIsMissingAndDeletesWhatIsDamaged(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		s := newScribe(c)
		s.writeSeconds(20)
		indexes, segments := c.store.keys("1/index/"), c.store.keys("1/logs/")
		c.store.remove(indexes[0])
		c.store.flip(indexes[1], 20)
		c.store.objects[indexes[2]][7]++ // Its version.
		c.store.flip(segments[0], -1)
		s.writeSeconds(0)
		if now := c.store.keys("1/index/"); slices.Contains(now, indexes[1]) || !slices.Contains(now, indexes[2]) {
			t.Errorf("%q became %q", indexes, now)
		}
		if whole, _, _ := s.search(bucket.New(ranged{c.store}, ""), bucket.VersionQuery{Path: "/never"}); !slices.Equal(whole, []string{"get " + segments[0]}) {
			t.Errorf("it fetched %q, and not just the damaged segment", whole)
		}
	})
}

func TestIndexesArePurgedWithTheirSegments(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		s := newScribe(c)
		ship := func() {
			_, stop := c.ship()
			c.write(100)
			stop()
		}
		ship()
		s.fork(bucket.Zxid(c.tree.Zxid()))
		ship()
		kept := c.store.keys("2/index/")
		if len(c.store.keys("1/index/")) == 0 || len(kept) == 0 || !c.verify().IsSound() {
			t.Fatalf("got %q and %+v", c.store.keys(""), c.verify())
		}
		_, err := c.bucket.Purge(t.Context(), purge.BucketPolicy{Window: 5 * time.Second})
		if left := c.store.keys("1/"); err != nil || len(left) > 0 || !slices.Equal(c.store.keys("2/index/"), kept) {
			t.Errorf("%q are left, with %v", c.store.keys(""), err)
		}
	})
}

func TestEncryptedIndexesAreSearchedAndRevealNoPath(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		key, err := age.GenerateX25519Identity()
		c.must(err)
		file := filepath.Join(t.TempDir(), "key")
		c.must(os.WriteFile(file, []byte(key.String()), 0o600))
		store, err := agestore.Open(ranged{c.store}, agestore.Config{KeyFile: file})
		c.must(err)
		c.bucket = bucket.New(store, t.TempDir())
		s := newScribe(c)
		s.writeSeconds(20)
		if whole, parts, _ := s.search(c.bucket, bucket.VersionQuery{Path: "/seldom"}); len(whole) > 0 || len(parts) != 2 {
			t.Errorf("it took %q and %q", whole, parts)
		}
		for key, object := range c.store.objects {
			isClear := strings.Contains(key, "/index/") && !bytes.HasPrefix(object, []byte("age-encryption.org/"))
			if isClear || bytes.Contains(append([]byte(key), object...), []byte("seldom")) {
				t.Errorf("%s can be read", key)
			}
		}
	})
}

func TestIndexingWaitsForHeavyLoadToEndAndFindsBlocksThatAreNotCompressed(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		s := &scribe{cluster: c}
		c.config.Interval, c.config.Heartbeat, c.config.IndexRate = time.Second, time.Second, rate.Inf
		c.ship()
		s.set("/first", string(storetest.Random(2<<20))) // The shipper finds its link fast by this.
		time.Sleep(time.Second)
		for i, value := 0, strings.Repeat("x", 300<<10); i < 120; i++ {
			s.set(fmt.Sprint("/", i), value)
		}
		if time.Sleep(2 * time.Second); len(c.store.keys("1/index/")) > 0 {
			t.Error("it did not wait")
		}
		time.Sleep(10 * time.Second)
		if size := len(c.store.objects[c.store.keys("1/logs/")[1]]); size < 30<<20 {
			t.Errorf("the segment was compressed to %d bytes", size)
		}
		for _, path := range []string{"/0", "/4", "/60", "/119"} {
			if whole, parts, _ := s.search(bucket.New(ranged{c.store}, ""), bucket.VersionQuery{Path: path}); len(parts) != 1 || len(whole) > 0 {
				t.Errorf("%s took %q and %q", path, whole, parts)
			}
		}
	})
}
