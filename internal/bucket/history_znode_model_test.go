package bucket_test

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/wal"
)

// scribe logs any transactions for a cluster's shippers, and remembers the versions that they make.
type scribe struct {
	*cluster
	authors txn.Authors
	// versions are those that the newest timeline descends from, oldest first.
	versions []bucket.Version
}

func newScribe(c *cluster) *scribe {
	c.config.Interval, c.config.Heartbeat, c.config.MinSnapshotInterval = 300*time.Millisecond, time.Second, 5*time.Second
	c.bucket.SetIndexSizes(500, 2000, 12_000)
	return &scribe{cluster: c}
}

// record only moves the tree's zxid, so x need not make sense.
func (s *scribe) record(x txn.Txn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x.Zxid, x.TimeMs = max(s.tree.Zxid()+1, s.leapTo), time.Now().UnixMilli()
	s.tree.Apply(&txn.Txn{Header: x.Header, Change: txn.Failure(proto.NoNode)}, &tree.Outcome{})
	record := x.Append(nil)
	_, err := s.log.Write(wal.AppendRecord(nil, record))
	s.must(err)
	changes := append([]txn.Change{x.Change}, x.Parts...)
	for _, path := range x.Ephemerals {
		changes = append(changes, txn.Change{Type: proto.OpDelete, Path: path})
	}
	author := s.authors.Next(record)
	for _, c := range changes {
		if c.Path != "" && c.Type != proto.OpCheck && !x.Failed() {
			s.versions = append(s.versions, bucket.Version{
				Change: c, Within: x.Type, Timeline: s.timeline.Timeline, Zxid: bucket.Zxid(x.Zxid), Time: time.UnixMilli(x.TimeMs), Session: x.Session, Author: author,
			})
		}
	}
}

func (s *scribe) set(path, data string) {
	s.record(txn.Txn{Header: txn.Header{Session: 1}, Change: txn.Change{Type: proto.OpSetData, Path: path, Data: []byte(data)}, HasDigest: true})
}

// fork abandons what follows a version, which may be in any earlier timeline.
func (s *scribe) fork(at bucket.Zxid) {
	s.versions = slices.DeleteFunc(s.versions, func(v bucket.Version) bool { return v.Zxid > at })
	s.beginAt(s.timeline.Next(), int64(at))
}

func randomChange(r seeded.Random) txn.Change {
	c := txn.Change{Path: seeded.Pick(r, "/a", "/a", "/ab", "/a/x", "/a/x/y", "/b")}
	switch r.IntN(40) {
	case 0:
		c.Path = "/seldom"
	case 1:
		c.Path = "/seldom/child"
	case 2, 3, 4, 5, 6, 7, 8, 9:
		c.Path = fmt.Sprint("/b/", r.IntN(1000))
	}
	c.Type = seeded.Pick(r, proto.OpSetData, proto.OpSetData, proto.OpCreate, proto.OpCreateTTL, proto.OpSetACL, proto.OpDelete, proto.OpDeleteContainer)
	if c.Type.IsCreate() || c.Type == proto.OpSetData {
		c.Data = []byte(strings.Repeat("/seldom", r.IntN(4)) + fmt.Sprint(r.Int()))
	}
	if c.Type.IsCreate() || c.Type == proto.OpSetACL {
		c.ACL = acl.Open
	}
	return c
}

func randomTxn(r seeded.Random) txn.Txn {
	x := txn.Txn{Header: txn.Header{Session: r.Int64N(4)}, Change: randomChange(r), HasDigest: !r.OneIn(60)}
	switch r.IntN(12) {
	case 0, 1:
		x.Change, x.Parts = txn.Change{Type: proto.OpMulti}, []txn.Change{{Type: proto.OpCheck, Path: "/seldom"}}
		for range r.IntN(12) {
			x.Parts = append(x.Parts, randomChange(r))
		}
		if r.OneIn(5) {
			x.Parts = append(x.Parts, txn.Failure(proto.NoNode))
		}
	case 2:
		x.Change, x.Ephemerals = txn.Change{Type: proto.OpCloseSession}, []string{randomChange(r).Path, randomChange(r).Path, "/a/x"}
	case 3:
		x.Change = txn.Failure(proto.NoNode)
	}
	if r.OneIn(12) {
		x.Author = (&txn.Author{Users: []string{fmt.Sprint("digest:", r.IntN(1000))}}).Trailer()
	}
	return x
}

func (s *scribe) want(q bucket.VersionQuery) (versions []bucket.Version) {
	for _, v := range slices.Backward(s.versions) {
		isChild := (v.Type == proto.OpDelete || v.Type == proto.OpDeleteContainer) && path.Dir(v.Path) == q.Path
		if q.From.Zxid != 0 && v.Zxid > q.From.Zxid {
			continue
		}
		if v.Path == q.Path && q.Kinds != bucket.DeletedChildren || isChild && q.Kinds != bucket.OwnChanges {
			versions = append(versions, v)
		}
	}
	return versions
}

func describe(v bucket.Version) string {
	return fmt.Sprint(v.Timeline, v.Zxid, v.Time.UnixMilli(), v.Session, v.Within, v.Type, v.Path, string(v.Data), v.ACL == acl.Open, v.Author)
}

// pages reads all that there is.
func pages(t *testing.T, b *bucket.Bucket, q bucket.VersionQuery) (all []bucket.VersionPage) {
	t.Helper()
	for {
		page, err := b.ReadVersions(t.Context(), q)
		if err != nil {
			t.Fatal(err)
		}
		if all = append(all, page); page.Next == nil {
			return all
		}
		q.From = *page.Next
	}
}

// lines leaves out the ends of full pages, since the last may or may not know that nothing follows it.
func lines(pages []bucket.VersionPage) (lines []string) {
	for _, page := range pages {
		for _, v := range page.Versions {
			lines = append(lines, describe(v))
		}
		if page.End != bucket.EndLimit {
			lines = append(lines, fmt.Sprint(page.End, page.Reached, page.Next))
		}
	}
	return lines
}

// subtreeLog notes the gaps, and the transactions that name a path or one below it.
type subtreeLog struct {
	path    string
	authors txn.Authors
	lines   []string
}

func (l *subtreeLog) Record(record wal.Record) bool {
	var x txn.Txn
	author, err := l.authors.Next(record), x.Decode(record)
	paths := append([]string{x.Path}, x.Ephemerals...)
	for _, c := range x.Parts {
		paths = append(paths, c.Path)
	}
	if !x.Failed() && slices.ContainsFunc(paths, func(path string) bool { return tree.IsWithin(path, l.path) }) {
		l.lines = append(l.lines, fmt.Sprint(x.Zxid, author, err))
	}
	return true
}

func (l *subtreeLog) Gap(after, last bucket.Zxid, damage error) bool {
	l.lines = append(l.lines, fmt.Sprint(after, last, damage))
	return true
}

// unindexed hides a store's indexes.
type unindexed struct{ objectstore.Store }

func (s unindexed) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	objects, err := s.Store.List(ctx, folder)
	return slices.DeleteFunc(objects, func(o objectstore.Object) bool { return strings.Contains(o.Key, "/index/") }), err
}

// ranged notes a ranged read as "range key".
type ranged struct{ *memoryStore }

func (s ranged) Ranges(o objectstore.Object) objectstore.RangeReader {
	return func(_ context.Context, offset, length int64) (p []byte, err error) {
		s.locked(func() {
			s.calls = append(s.calls, "range "+o.Key)
			data, ok := s.objects[o.Key]
			if !ok {
				err = objectstore.ErrNotFound
			}
			p, _ = io.ReadAll(io.NewSectionReader(strings.NewReader(string(data)), offset, length))
		})
		return p, err
	}
}
