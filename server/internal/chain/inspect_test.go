package chain

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

func TestActivitiesAreReadAFewAtATime(t *testing.T) {
	const count = 2000
	c, seen := newRig(t).leader.Chain, 0
	for id := range int64(count) {
		c.clients[id] = new(Client)
	}
	for range c.Activities() {
		c.state.Lock()
		clear(c.clients)
		c.state.Unlock()
		seen++
	}
	if seen == 0 || seen > count/4 {
		t.Errorf("%d of %d were read under one lock", seen, count)
	}
}

func TestQuotasAreReadOneAtATimeAndNoneTwice(t *testing.T) {
	c, seen := newRig(t).leader.Chain, map[string]int{}
	apply := func(op proto.Op, path string) { applyAll(c, 0, txn.Change{Type: op, Path: tree.QuotaPath + path}) }
	paths := []string{"/a"}
	for i := range 20 {
		paths = append(paths, fmt.Sprint("/a/", i))
	}
	for _, path := range paths {
		for _, node := range []string{"", tree.LimitsNode, tree.StatsNode} {
			apply(proto.OpCreate, path+node)
		}
	}
	for _, quota := range c.quotasByNamespace() {
		seen[quota.Path]++
		for _, inner := range paths[1:] {
			apply(proto.OpDelete, inner+tree.LimitsNode)
		}
	}
	if seen["/a"] != 1 || len(seen) > 2 {
		t.Errorf("though the inner quotas went after the first, it saw %v", seen)
	}
}

// applyAll changes the tree with no proposal.
func applyAll(c *Chain, session int64, changes ...txn.Change) {
	c.state.Lock()
	defer c.state.Unlock()
	for _, change := range changes {
		change.ACL, change.ParentCVersion = acl.Open, cmp.Or(change.ParentCVersion, txn.NextCVersion)
		c.tree.Apply(&txn.Txn{Header: txn.Header{Session: session, Zxid: c.tree.Zxid() + 1}, Change: change}, new(tree.Outcome))
	}
}

func TestHighCountersAreReadAFewAtATime(t *testing.T) {
	const count = 2000
	c, seen := newRig(t).leader.Chain, 0
	var deletes []txn.Change
	for i := range int32(count) {
		path := fmt.Sprint("/", i)
		applyAll(c, 0, txn.Change{Type: proto.OpCreate, Path: path}, txn.Change{Type: proto.OpCreate, Path: path + "/a", ParentCVersion: 1<<30 + i})
		deletes = append(deletes, txn.Change{Type: proto.OpDelete, Path: path})
	}
	var reading metrics.Reading
	if c.reportCounters(&reading); len(reading) != 1+maxCounterSeries || reading[0].Value != int64(count) || reading[1].Key != fmt.Sprint("/", count-1) {
		t.Errorf("the metrics are %v", reading)
	}
	for counter := range c.highCounters() {
		applyAll(c, 0, deletes...)
		counter.Path += "/gone"
		if seen, deletes = seen+1, nil; !strings.Contains(c.publicName(counter), "czxid") {
			t.Fatalf("%s has a public name", counter.Path)
		}
	}
	if seen == 0 || seen > count/4 {
		t.Errorf("%d of %d were read under one lock", seen, count)
	}
}

func TestALongNameMakesNoLongMetric(t *testing.T) {
	c, path := newRig(t).leader.Chain, tree.QuotaPath+"/"+strings.Repeat("n", 100_000)
	for _, node := range []string{"", tree.LimitsNode, tree.StatsNode} {
		applyAll(c, 0, txn.Change{Type: proto.OpCreate, Path: path + node})
	}
	var reading metrics.Reading
	if c.reportQuotas(&reading); len(reading) == 0 || reading[0].Key != "czxid-0x1" {
		t.Errorf("the metrics are %.100s", fmt.Sprint(reading))
	}
}

// ownLongPaths gives a session ephemerals whose paths are far larger than the tree, and returns their parent.
func ownLongPaths(c *Chain, session int64, count int) (parent string) {
	parent = "/" + strings.Repeat("p", 1<<19)
	applyAll(c, session, txn.Change{Type: proto.OpCreate, Path: parent})
	for i := range count {
		applyAll(c, session, txn.Change{Type: proto.OpCreate, Path: fmt.Sprint(parent, "/", i), Ephemeral: true})
	}
	return parent
}

func TestLongPathsAreBuiltOneAtATimeAndShareTheirParent(t *testing.T) {
	c := newRig(t).leader.Chain
	parent := ownLongPaths(c, 1, 20)
	owned, _ := c.VisibleTo(auth.NewPrincipal(&c.cfg.Auth, netip.Addr{})).Ephemerals()
	if first, last := owned[1][0], owned[1][19]; first.parent != last.parent || last.String() != parent+"/9" {
		t.Errorf("the last is %.100s, or has a parent of its own", last.rest)
	}
	details, _ := c.SessionDetails(1)
	var seen int
	for range details.Ephemerals {
		applyAll(c, 1, txn.Change{Type: proto.OpCloseSession})
		seen++
	}
	if seen != 1 {
		t.Errorf("%d were built under one lock", seen)
	}
}

func TestPathsAreInTheOrderOfTheirText(t *testing.T) {
	paths := strings.Fields("/a /b /a-b /a/b /a-b/c /a/b/c /a/c /ab/c /a0")
	for _, a := range paths {
		for _, b := range paths {
			if got := newPath(a).compare(newPath(b)); got != strings.Compare(a, b) {
				t.Errorf("%s against %s gives %d", a, b, got)
			}
		}
	}
}

func TestEphemeralsPastTheLimitOfAReplyAreRefusedAndFewerAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		c := r.open(r.leader.Chain)
		parent := ownLongPaths(r.leader.Chain, c.Session, 130)
		got := r.do(c, read(proto.OpGetEphemerals, "/"), read(proto.OpGetEphemerals, parent+"/12"))
		if got[0].Code != proto.MarshallingError || len(jute.NewReader(got[1].body).Texts()) != 11 {
			t.Errorf("got %v, and then %v", got[0].Code, got[1].Code)
		}
	})
}
