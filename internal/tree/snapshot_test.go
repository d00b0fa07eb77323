package tree

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

var private = acl.New(acl.Entry{Perms: acl.All, Scheme: "digest", ID: "a:b"}, acl.Anyone(acl.Read))

// history returns a record for each zxid from 1, and the view at each from 0.
func history() (records []wal.Record, views []*View) {
	t := New()
	views = append(views, t.Freeze())
	for i, c := range []txn.Change{
		{Type: proto.OpCreateSession, TimeoutMs: 4000},
		{Type: proto.OpCreate, Path: "/null", ACL: acl.Open, ParentCVersion: 1},
		{Type: proto.OpCreate, Path: "/private", Data: []byte{}, ACL: private, ParentCVersion: 2},
		{Type: proto.OpCreate, Path: "/private/eph", ACL: private, Ephemeral: true, ParentCVersion: 1},
		{Type: proto.OpCreateContainer, Path: "/box", ACL: acl.New(), ParentCVersion: 3},
		{Type: proto.OpCreateTTL, Path: "/ttl", ACL: acl.Open, TTLMs: 50, ParentCVersion: 4},
		{Type: proto.OpCreate, Path: QuotaPath + "/box", ACL: acl.Open, ParentCVersion: 1},
		{Type: proto.OpCreate, Path: QuotaPath + "/box/zookeeper_limits", ACL: acl.Open, ParentCVersion: 1},
		{Type: proto.OpCreate, Path: QuotaPath + "/box/zookeeper_stats", ACL: acl.Open, ParentCVersion: 2},
		{Type: proto.OpSetData, Path: "/box", Data: []byte("charged"), Version: 1},
		{Type: proto.OpDelete, Path: "/null"},
		{Type: proto.OpCloseSession},
	} {
		x := txn.Txn{Header: txn.Header{Session: 7, Zxid: int64(i + 1), TimeMs: int64(1000 + i)}, Change: c}
		t.Apply(&x, new(Outcome))
		x.Digest, x.HasDigest = t.Digest(), true
		records, views = append(records, x.Append(nil)), append(views, t.Freeze())
	}
	return records, views
}

func expectTree(t *testing.T, got *Tree, want *View) {
	t.Helper()
	describe := func(v *View) []any { return []any{v.Zxid, v.Digest, v.Sessions, maps.Collect(v.Nodes())} }
	if diff := cmp.Diff(describe(want), describe(got.Freeze()), cmpopts.EquateComparable(acl.List{})); diff != "" {
		t.Errorf("at zxid %d (-want +got):\n%s", want.Zxid, diff)
	}
}

// load writes v, and loads it as if its file were named for last.
func load(t *testing.T, c snapshot.Compression, v *View, withDigest bool, last int64) *Loader {
	t.Helper()
	var file bytes.Buffer
	if err := WriteSnapshot(&file, c, v, withDigest); err != nil {
		t.Fatal(err)
	}
	l := &Loader{Records: 99, Mismatch: 99} // Left by an earlier attempt.
	if err := l.LoadSnapshot(&file, c, last); err != nil {
		t.Fatal(err)
	}
	return l
}

// finish replays records, and returns what was logged.
func finish(t *testing.T, l *Loader, records []wal.Record) string {
	t.Helper()
	for _, record := range records {
		if err := l.Apply(record); err != nil {
			t.Fatal(err)
		}
	}
	var logged strings.Builder
	if err := l.Finish(true, slog.New(slog.NewTextHandler(&logged, nil))); err != nil {
		t.Fatal(err)
	}
	return logged.String()
}

func TestASnapshotAtAnyZxidLoadsAndReplaysToTheSameTree(t *testing.T) {
	records, views := history()
	for i, view := range views {
		c := []snapshot.Compression{snapshot.Plain, snapshot.Gzip, snapshot.Snappy}[i%3]
		l := load(t, c, view, i%2 == 0, view.Zxid)
		expectTree(t, l.Tree, view)
		logged := finish(t, l, records[i:])
		if logged != "" || l.Records != len(records)-i || l.Bytes != len(slices.Concat(records[i:]...)) {
			t.Errorf("from %d: %d records of %d bytes, and logged %q", i, l.Records, l.Bytes, logged)
		}
		expectTree(t, l.Tree, views[len(records)])
	}
}

func TestASnapshotAheadOfItsNameReplaysToTheSameTree(t *testing.T) {
	records, views := history()
	for _, view := range views {
		l := load(t, snapshot.Plain, view, true, 0)
		if logged := finish(t, l, records); logged != "" {
			t.Errorf("ahead by %d: %s", view.Zxid, logged)
		}
		expectTree(t, l.Tree, views[len(records)])
	}
}

func TestZxidsInASnapshotAreSpentEvenIfItsLogIsMissing(t *testing.T) {
	records, views := history()
	l := load(t, snapshot.Plain, views[6], true, 2)
	if logged := finish(t, l, records[2:3]); !strings.Contains(logged, "up to 0x6, and the log ends at 0x3") || l.Tree.Zxid() != 6 {
		t.Errorf("zxid %d, and logged %q", l.Tree.Zxid(), logged)
	}
}

func TestASnapshotThatFailsItsOwnDigestIsWholeOnlyIfSomethingExplainsThat(t *testing.T) {
	records, views := history()
	views[2].Digest++
	l := load(t, snapshot.Plain, views[2], true, 2)
	if err := l.Finish(false, slog.New(slog.DiscardHandler)); !errors.Is(err, ErrFuzzy) {
		t.Errorf("alone, it gave %v", err)
	}
	if err := errors.Join(l.Apply(records[2]), l.CheckWhole()); err != nil {
		t.Errorf("after a record whose digest holds, it gave %v", err)
	}

	l.Tree.Apply(&txn.Txn{Header: txn.Header{Zxid: 4}, Change: txn.Change{Type: proto.OpCreate, Path: "/é", ACL: acl.Open}}, new(Outcome))
	inOtherCharset := l.Tree.Freeze()
	inOtherCharset.Digest++
	if err := load(t, snapshot.Plain, inOtherCharset, true, 4).CheckWhole(); err != nil {
		t.Errorf("with a path that Apache may hash otherwise, it gave %v", err)
	}
}

func TestTheFirstWrongDigestIsReported(t *testing.T) {
	records, views := history()
	for _, record := range records[4:6] {
		record[len(record)-1]++
	}
	if logged := finish(t, load(t, snapshot.Plain, views[2], true, 2), records[2:]); !strings.Contains(logged, "recorded\" zxid=0x5") {
		t.Errorf("in a record: logged %q", logged)
	}
	views[2].Digest++
	if l := load(t, snapshot.Plain, views[2], true, 2); l.Mismatch != 2 {
		t.Errorf("in the snapshot: mismatch at %d", l.Mismatch)
	}
}

func TestAnACLThatTheTableLacksIsShutUntilReplayed(t *testing.T) {
	var file bytes.Buffer
	nodes := slices.Values([]snapshot.Node{{ACL: snapshot.OpenACL}, {Path: "/private", ACL: 5}})
	if err := snapshot.Write(&file, snapshot.Plain, snapshot.Header{}, nodes, snapshot.Trailer{}); err != nil {
		t.Fatal(err)
	}
	var l Loader
	if err := l.LoadSnapshot(&file, snapshot.Plain, 2); err != nil {
		t.Fatal(err)
	}
	if l.Tree.Get("/").ACL != acl.Open || l.Tree.Get("/private").ACL != acl.New(acl.Anyone(0)) {
		t.Errorf("loaded %v and %v", l.Tree.Get("/").ACL.Entries(), l.Tree.Get("/private").ACL.Entries())
	}
	records, _ := history()
	if finish(t, &l, records[2:3]); l.Tree.Get("/private").ACL != private {
		t.Errorf("replayed %v", l.Tree.Get("/private").ACL.Entries())
	}
}

func TestBadInputIsNamedAndChangesNoTree(t *testing.T) {
	records, views := history()
	l := load(t, snapshot.Plain, views[1], true, 1)
	if err := l.Apply(records[1][:40]); err == nil || !strings.Contains(err.Error(), "transaction 0x2") {
		t.Errorf("a cut record gave %v", err)
	}
	expectTree(t, l.Tree, views[1])
	if err := l.LoadSnapshot(strings.NewReader("ZKSN"), snapshot.Plain, 1); err == nil || l.Tree != nil {
		t.Errorf("a cut snapshot gave %v, and a tree: %t", err, l.Tree != nil)
	}
}

func TestASnapshotWithAPathTwiceIsRefusedWhetherOrNotItHasChildren(t *testing.T) {
	leaf, parent := snapshot.Node{Path: "/a"}, snapshot.Node{Path: "/a", Stat: snapshot.Stat{CVersion: 1}}
	for _, nodes := range [][]snapshot.Node{{leaf, leaf}, {leaf, parent}, {parent, leaf}, {parent, parent}, {leaf, {Path: "/a/b"}, leaf}} {
		var file bytes.Buffer
		if err := snapshot.Write(&file, snapshot.Plain, snapshot.Header{}, slices.Values(append([]snapshot.Node{{}}, nodes...)), snapshot.Trailer{}); err != nil {
			t.Fatal(err)
		}
		if err := new(Loader).LoadSnapshot(&file, snapshot.Plain, 0); err == nil || !strings.Contains(err.Error(), `"/a" appears twice`) {
			t.Errorf("%v gave %v", nodes, err)
		}
	}
}
