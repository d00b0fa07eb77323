package tree

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

const session = 7

var (
	readOnly = acl.New(acl.Anyone(acl.Read))
	exactly  = cmp.Options{cmpopts.EquateComparable(acl.List{})}
)

func create(path, data string) txn.Change {
	return txn.Change{Type: proto.OpCreate, Path: path, Data: []byte(data), ACL: acl.Open, ParentCVersion: txn.NextCVersion}
}

func createEphemeral(path string) txn.Change {
	c := create(path, "")
	c.Ephemeral = true
	return c
}

func createAs(op proto.Op, path string) txn.Change {
	c := create(path, "")
	c.Type, c.TTLMs = op, 100
	return c
}

func setData(path, data string) txn.Change {
	return txn.Change{Type: proto.OpSetData, Path: path, Data: []byte(data), Version: 1}
}

func remove(path string) txn.Change { return txn.Change{Type: proto.OpDelete, Path: path} }

func header(zxid int64) txn.Header { return txn.Header{Session: session, Zxid: zxid, TimeMs: 1000} }

// apply gives each change the next zxid.
func apply(t *Tree, changes ...txn.Change) {
	for _, c := range changes {
		t.Apply(&txn.Txn{Header: header(t.Zxid() + 1), Change: c}, &Outcome{})
	}
}

func nodesOf(v *View) map[string]Node { return maps.Collect(v.Nodes()) }

func TestANewTreeIsApaches(t *testing.T) {
	tree := New()
	if got := tree.Digest(); got != 1371985504 {
		t.Errorf("digest = %d", got)
	}
	if got, want := slices.Sorted(maps.Keys(nodesOf(tree.Freeze()))), []string{"", SystemPath, ConfigPath, QuotaPath}; !slices.Equal(got, want) {
		t.Errorf("paths = %q", got)
	}
	if got := tree.Get("/").ClientStat(); got != (proto.Stat{CVersion: -1, NumChildren: 1}) {
		t.Errorf("root = %+v", got)
	}
}

func TestPaddingLeavesACRCAsItIs(t *testing.T) {
	var d digest
	for text := []byte{}; len(text) < 1000; text = append(text, byte(len(text)*37+1)) {
		crc := uint32(len(text)) * 0x9e3779b9
		if got, want := d.sum(crc, append(d.begin(), text...)), crc32.Update(crc, crc32.IEEETable, text); got != want {
			t.Fatalf("of %d bytes, got %#x, want %#x", len(text), got, want)
		}
	}
}

func TestAMultiReportsEventsAndTheStatAfterEachPart(t *testing.T) {
	tree, guarded := New(), create("/a", "x")
	guarded.ACL = readOnly
	var out Outcome
	x := txn.Txn{Header: header(1), Change: txn.Change{Type: proto.OpMulti}, Parts: []txn.Change{
		guarded, setData("/a", "xyz"), {Type: proto.OpSetACL, Path: "/a", ACL: acl.Open, Version: 1}, remove("/a"),
	}}
	tree.Apply(&x, &out)
	created := proto.Stat{Czxid: 1, Mzxid: 1, Pzxid: 1, Ctime: 1000, Mtime: 1000, DataLength: 1}
	set := created
	set.Version, set.DataLength = 1, 3
	opened := set
	opened.AVersion = 1
	want := Outcome{Stats: []proto.Stat{created, set, opened, {}}, Events: []Event{
		{proto.NodeCreated, "/a", readOnly}, {proto.NodeChildrenChanged, "/", acl.Open},
		{proto.NodeDataChanged, "/a", readOnly},
		{proto.NodeDeleted, "/a", acl.Open}, {proto.NodeChildrenChanged, "/", acl.Open},
	}}
	if diff := cmp.Diff(want, out, exactly); diff != "" {
		t.Error(diff)
	}

	x.Zxid, x.Parts = 2, []txn.Change{guarded, txn.Failure(proto.NoNode)}
	if tree.Apply(&x, &out); tree.Get("/a") != nil || len(out.Events) > 0 || tree.Zxid() != 2 {
		t.Errorf("a failed multi did %+v, and left zxid %d", out, tree.Zxid())
	}
}

func TestReplayOverAFuzzySnapshot(t *testing.T) {
	tree := New()
	apply(tree, create("/a", "later"), create("/a/b", ""), createEphemeral("/a/b/e"), createAs(proto.OpCreateContainer, "/a/c"))
	want := nodesOf(tree.Freeze())

	again := create("/a/b", "earlier")
	again.ACL, again.ParentCVersion = readOnly, 1
	var out Outcome
	for _, c := range []txn.Change{again, remove("/a/gone"), create("/no/x", ""), remove("/no/x"), setData("/no", "")} {
		if tree.Apply(&txn.Txn{Header: header(2), Change: c}, &out); len(out.Events) > 0 {
			t.Errorf("%+v caused %+v", c, out.Events)
		}
	}
	repaired := want["/a/b"]
	repaired.ACL = readOnly
	want["/a/b"] = repaired
	if diff := cmp.Diff(want, nodesOf(tree.Freeze()), exactly); diff != "" {
		t.Errorf("only the ACL may change:\n%s", diff)
	}

	if apply(tree, remove("/a")); tree.Size() != New().Size() || len(tree.expiries.byStep) > 0 {
		t.Errorf("deleting a node with children left %+v", tree.Size())
	}
}

func TestClosingASessionDeletesWhatIsListedAndWhatItOwns(t *testing.T) {
	tree := New()
	apply(tree, txn.Change{Type: proto.OpCreateSession, TimeoutMs: 4000}, createEphemeral("/b"), createEphemeral("/a"), create("/listed", ""))
	if got := ephemeralsOf(tree, session); !slices.Equal(got, []string{"/a", "/b"}) || maps.Collect(tree.Sessions())[session] != 4000 {
		t.Errorf("the open session owns %q", got)
	}
	tree.Apply(&txn.Txn{Header: header(9), Change: txn.Change{Type: proto.OpCloseSession}, Ephemerals: []string{"/listed"}}, new(Outcome))
	if tree.Size() != New().Size() || len(slices.Collect(tree.Owners())) > 0 {
		t.Errorf("left %+v", tree.Size())
	}
}

func TestTheSequenceCounterStaysAtItsLimit(t *testing.T) {
	tree := New()
	apply(tree, create("/q", ""), create("/low", ""))
	tree.RaiseCounter("/q", math.MaxInt32-1)
	tree.RaiseCounter("/low", highCounter-1)
	overflowed := create("/q/c", "")
	overflowed.ParentCVersion = math.MinInt32 // As an Apache leader sends it.
	apply(tree, create("/q/a", ""), create("/q/b", ""), overflowed)
	if q := tree.Get("/q"); q.CVersion != math.MaxInt32 || q.Pzxid != 3 || q.Children != 3 {
		t.Errorf("/q is %+v", q)
	}
	if got, want := slices.Collect(tree.HighCounters()), []Counter{{"/q", 1, math.MaxInt32}}; !slices.Equal(got, want) {
		t.Errorf("the high counters are %v, want %v", got, want)
	}
	apply(tree, create("/low/a", ""), remove("/q"), create("/q", ""))
	if got, want := slices.Collect(tree.HighCounters()), []Counter{{"/low", 2, highCounter}}; !slices.Equal(got, want) {
		t.Errorf("the high counters are %v, want %v", got, want)
	}
}

func TestWhenContainersAndTTLNodesAreSpent(t *testing.T) {
	tree := New()
	apply(tree, create("/plain", ""), createAs(proto.OpCreateContainer, "/unused"), createAs(proto.OpCreateTTL, "/ttl"),
		createAs(proto.OpCreateContainer, "/emptied"), create("/emptied/x", ""), remove("/emptied/x"),
		createAs(proto.OpCreateContainer, "/full"), create("/full/x", ""), createAs(proto.OpCreateTTL, "/full/ttl"), create("/full/ttl/x", ""))
	for _, test := range []struct {
		nowMs, neverUsedMs int64
		want               []string
	}{
		{1100, 100, []string{"/emptied"}},
		{1101, 0, []string{"/emptied", "/ttl"}},
		{1101, 100, []string{"/emptied", "/ttl", "/unused"}},
	} {
		got := slices.DeleteFunc(append(slices.Sorted(tree.Expiring(test.nowMs, test.neverUsedMs)), "/plain"), func(path string) bool {
			return path == "" || !tree.Get(path).IsSpent(test.nowMs, test.neverUsedMs)
		})
		if !slices.Equal(got, test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestASweepPassesOverWhatIsNotDue(t *testing.T) {
	tree, lasting := New(), createAs(proto.OpCreateTTL, "/lasting")
	lasting.TTLMs = 10 * expiryStepMs
	apply(tree, lasting, createAs(proto.OpCreateTTL, "/renewed"), createAs(proto.OpCreateContainer, "/unused"),
		createAs(proto.OpCreateContainer, "/full"), create("/full/x", ""))
	tree.Apply(&txn.Txn{Header: txn.Header{Zxid: 9, TimeMs: 10 * expiryStepMs}, Change: setData("/renewed", "")}, &Outcome{})
	if got := slices.Collect(tree.Expiring(9*expiryStepMs, 0)); !slices.Equal(got, []string{"", ""}) {
		t.Errorf("it visits %q, and must only pause at each of two steps", got)
	}
	if got := slices.Sorted(tree.Expiring(11*expiryStepMs, 0)); !slices.Equal(got, []string{"", "/lasting", "/renewed"}) {
		t.Errorf("later, it visits %q", got)
	}
}

func TestQuotaUsageFollowsTheNearestQuota(t *testing.T) {
	tree := New()
	setQuota := func(path, limits string) {
		apply(tree, create(QuotaPath+path, ""), create(QuotaPath+path+LimitsNode, limits), create(QuotaPath+path+StatsNode, "untrusted"))
	}
	apply(tree, create("/q", "12"), create("/q/old", "345"), create("/q/inner", ""))
	setQuota("/q", "count=5,bytes=6=;byteHardLimit=7;countHardLimit=8")
	setQuota("/q/inner", "count=many,,=;bytes")
	stats := tree.Get(QuotaPath + "/q" + StatsNode).Stat
	apply(tree, create("/q/new", "1"), setData("/q/new", "1234"), remove("/q/old"), create("/q/inner/x", "1"), create("/quiet", "1"))

	none := Usage{-1, -1}
	for path, want := range map[string]Quota{
		"/q/any/depth": {"/q", Usage{5, 6}, Usage{8, 7}, Usage{3, 6}},
		"/q/inner":     {"/q/inner", none, none, Usage{2, 1}},
		"/quiet":       {},
		"/":            {},
	} {
		if got, ok := tree.Quota(path); got != want || ok != (want != Quota{}) {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
	if n := tree.Get(QuotaPath + "/q" + StatsNode); string(n.Data) != "count=3,bytes=6" || n.Stat != stats {
		t.Errorf("stats node = %q, %+v", n.Data, n.Stat)
	}
	apply(tree, remove(QuotaPath+"/q/inner"+LimitsNode))
	if got, _ := tree.Quota("/q/inner"); got.Path != "/q" {
		t.Errorf("without its own limits, the quota is %+v", got)
	}
}

func TestOnlyTheWholePairsAtTheStartOfLongLimitsAreRead(t *testing.T) {
	for spare, want := range map[int]int64{0: 1234, 1: -1} {
		text := strings.Repeat(",", maxUsageText-len("bytes=7,count=1234")+spare) + "bytes=7,count=1234,countHardLimit=5"
		if soft, hard := ParseLimits([]byte(text)); soft != (Usage{want, 7}) || hard != (Usage{-1, -1}) {
			t.Errorf("%d bytes past the end, they are %v and %v", spare, soft, hard)
		}
	}
}

func TestBuilderRefusesWhatIsNotATree(t *testing.T) {
	for _, paths := range [][]string{{"/a"}, {"", ""}, {"", "/"}, {"", "a"}, {"", "/a/b"}, {"", "/a", "/a"}} {
		b := NewBuilder(nil)
		for i, path := range paths {
			if err := b.Add(path, Stat{}, nil, acl.Open); (err != nil) != (i == len(paths)-1) {
				t.Errorf("%q: adding %q gave %v", paths, path, err)
			}
		}
	}
}

func TestBuilderTellsKindsFromOwners(t *testing.T) {
	const server255 = ttlMark | 5
	const server128, ttl353 = math.MinInt64 | 5, math.MinInt64 | 6
	b := NewBuilder(map[int64]int32{server255: 4000, server128: 4000})
	want := map[int64]slab.Kind{
		0: persistent, session: ephemeral, server255: ephemeral, containerMark: container, ttlMark | 6: ttl,
		server128: ephemeral, ttl353: ttl, math.MinInt64 | maxTTLMs353: ttl, math.MinInt64 | 1<<60: ephemeral,
	}
	if err := b.Add("", Stat{}, nil, acl.Open); err != nil {
		t.Fatal(err)
	}
	for owner, kind := range want {
		path := fmt.Sprint("/", owner)
		if err := b.Add(path, Stat{Owner: owner}, nil, acl.Open); err != nil || b.tree.Get(path).Kind != kind {
			t.Errorf("owner %x: %v, or not of kind %d", owner, err, kind)
		}
	}
}

func TestReplayShowsThatAnOwnerWasASessionAndNoTTL(t *testing.T) {
	const server128 = math.MinInt64 | 5
	b := NewBuilder(nil) // The session began while the snapshot was being written.
	if err := errors.Join(b.Add("", Stat{}, nil, acl.Open), b.Add("/lock", Stat{Owner: server128}, nil, acl.Open)); err != nil {
		t.Fatal(err)
	}
	tree := b.Finish(0)
	tree.Apply(&txn.Txn{Header: txn.Header{Session: server128, Zxid: 1}, Change: createEphemeral("/lock")}, new(Outcome))
	if !tree.Get("/lock").IsEphemeral() || len(ephemeralsOf(tree, server128)) != 1 || len(tree.expiries.stepOf) > 0 {
		t.Errorf("/lock is %+v", tree.Get("/lock"))
	}
}

func TestAHighCounterInASnapshotIsReported(t *testing.T) {
	b := NewBuilder(nil)
	if err := errors.Join(b.Add("", Stat{}, nil, acl.Open), b.Add("/q", Stat{CVersion: highCounter}, nil, acl.Open)); err != nil {
		t.Fatal(err)
	}
	if got, want := slices.Collect(b.Finish(0).HighCounters()), []Counter{{"/q", 0, highCounter}}; !slices.Equal(got, want) {
		t.Errorf("the high counters are %v, want %v", got, want)
	}
}

func ephemeralsOf(t *Tree, session int64) []string { return slices.Sorted(t.BrowseEphemerals(session)) }

func TestALargeValueIsCopiedOnlyIfItsTransactionDoesNotOwnIt(t *testing.T) {
	for _, owns := range []bool{false, true} {
		tree, change := New(), create("/a", strings.Repeat("x", MaxPackedData+1))
		tree.Apply(&txn.Txn{Change: change, OwnsData: owns}, &Outcome{})
		stored := tree.Get("/a").Data
		apply(tree, txn.Change{Type: proto.OpSetACL, Path: "/a", ACL: private})
		if &stored[0] == &change.Data[0] != owns || &tree.Get("/a").Data[0] != &stored[0] || !slices.Equal(stored, change.Data) {
			t.Errorf("with OwnsData %t, it is copied or shared wrongly", owns)
		}
	}
}
