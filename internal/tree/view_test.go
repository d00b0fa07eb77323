package tree

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// randomChange is unchecked, as in replay.
func randomChange(random *rand.Rand) txn.Change {
	var path strings.Builder
	for range 1 + min(random.IntN(20), 2) {
		fmt.Fprint(&path, "/", random.IntN(8))
	}
	switch data := strings.Repeat("x", random.IntN(9)); random.IntN(12) {
	case 0:
		return remove(path.String())
	case 1:
		return createEphemeral(path.String())
	case 2, 3:
		return setData(path.String(), data)
	case 4:
		return txn.Change{Type: proto.OpCreateSession, TimeoutMs: random.Int32()}
	case 5:
		return createAs([]proto.Op{proto.OpCreateContainer, proto.OpCreateTTL}[random.IntN(2)], path.String())
	default:
		return create(path.String(), data)
	}
}

func TestAViewStaysTheSameWhileWritesGoOn(t *testing.T) {
	random, tree := rand.New(rand.NewPCG(1, 0)), New()
	apply(tree, create(QuotaPath+"/0", ""), create(QuotaPath+"/0"+LimitsNode, ""), create(QuotaPath+"/0"+StatsNode, ""))
	for i := range 300 { // These spread the random paths over several pages.
		apply(tree, randomChange(random), create(fmt.Sprint("/kept", i), ""))
	}
	var readers sync.WaitGroup
	var checks []func()
	for range 30 {
		for range 300 {
			apply(tree, randomChange(random))
		}
		nodes, sessions := map[string]Node{}, maps.Clone(tree.sessions)
		var gather func(path string)
		gather = func(path string) {
			nodes[path] = *tree.Get(path)
			for name := range tree.Children(path) {
				gather(path + "/" + string(name))
			}
		}
		gather("")
		view := tree.Freeze()
		check := func() {
			if !reflect.DeepEqual(nodes, nodesOf(view)) || !maps.Equal(sessions, view.Sessions) {
				t.Errorf("the view at zxid %d changed", view.Zxid)
			}
		}
		readers.Go(check) // For the race detector.
		checks = append(checks, check)
	}
	readers.Wait()
	for _, check := range checks {
		check()
	}
}

func TestRunningTotalsMatchARebuiltTree(t *testing.T) {
	random, tree := rand.New(rand.NewPCG(2, 0)), New()
	for range 20 {
		for range 300 {
			apply(tree, randomChange(random))
		}
		view := tree.Freeze()
		b, children := NewBuilder(view.Sessions), map[string][]string{}
		for path, n := range view.Nodes() {
			if err := b.Add(path, n.Stat, n.Data, n.ACL); err != nil {
				t.Fatal(err)
			}
			if path != "" {
				children[Parent(path)] = append(children[Parent(path)], path[len(Parent(path))+1:])
			}
		}
		rebuilt := b.Finish(view.Zxid)
		if got, want := expirySteps(tree), expirySteps(rebuilt); !maps.Equal(got, want) {
			t.Fatalf("expiries %v, want %v", got, want)
		}
		owned := ephemeralsOf(rebuilt, session)
		if count, bytes := tree.MeasureEphemerals(session); !slices.Equal(ephemeralsOf(tree, session), owned) || count != len(owned) || bytes != len(strings.Join(owned, "")) {
			t.Fatalf("%d ephemerals of %d bytes are %q, want %q", count, bytes, ephemeralsOf(tree, session), owned)
		}
		if rebuilt.Digest() != tree.Digest() || rebuilt.Size() != tree.Size() {
			t.Fatalf("digest %d and %+v, want %d and %+v", tree.Digest(), tree.Size(), rebuilt.Digest(), rebuilt.Size())
		}
		for path, n := range view.Nodes() {
			names, below, bytes := []string{}, 0, int64(len(n.Data))
			for name := range tree.Children(path) {
				names, below = append(names, string(name)), below+1+tree.Descendants(path+"/"+string(name))
				bytes += tree.usage(path + "/" + string(name)).Bytes
			}
			if got, want := tree.usage(path), (Usage{int64(1 + below), bytes}); got != want {
				t.Fatalf("%q counts %+v, but has %+v", path, got, want)
			}
			want := Contents{Descendants: below}
			for _, name := range names {
				child := path + "/" + name
				want.ChildNames, want.ChildData = want.ChildNames+len(name), want.ChildData+len(tree.Get(child).Data)
				want.DescendantPaths += len(child) + tree.Names().Measure(tree.Place(child)).DescendantPaths
			}
			if got := tree.Names().Measure(tree.Place(path)); got != want {
				t.Fatalf("%q counts %+v, but has %+v", path, got, want)
			}
			if slices.Sort(names); !slices.Equal(names, slices.Sorted(slices.Values(children[path]))) || int(n.Children) != len(names) || tree.Descendants(path) != below {
				t.Fatalf("%q counts %d children and %d descendants, but has %q and %d", path, n.Children, tree.Descendants(path), names, below)
			}
		}
	}
}

func TestWhatShowsNoPartOfATransactionIsAsItWas(t *testing.T) {
	random, tree := rand.New(rand.NewPCG(3, 0)), New()
	apply(tree, create(QuotaPath+"/0", ""), create(QuotaPath+"/0"+LimitsNode, ""), create(QuotaPath+"/0"+StatsNode, ""), create("/1", ""))
	atLimit := create("/1/last", "")
	atLimit.ParentCVersion = math.MaxInt32
	apply(tree, atLimit)
	var passed int
	for range 300 {
		x, paths := txn.Txn{Header: header(tree.Zxid() + 1)}, []string{"/", "/1", QuotaPath + "/0" + StatsNode}
		x.Type = []proto.Op{proto.OpMulti, proto.OpCloseSession}[random.IntN(20)/19]
		for range 20 {
			// Only replay deletes a znode that has children.
			if c := randomChange(random); c.Type != proto.OpDelete || strings.Count(c.Path, "/") == 3 {
				x.Parts, paths = append(x.Parts, c), append(paths, c.Path, Parent(c.Path), randomChange(random).Path)
			}
		}
		x.Parts = slices.DeleteFunc(x.Parts, func(c txn.Change) bool { return c.Ephemeral && strings.Count(c.Path, "/") < 3 })
		was := map[string]*Node{}
		for _, path := range paths {
			was[path] = tree.Get(path)
		}
		tree.Apply(&x, &Outcome{AfterPart: func() {
			for path, n := range was {
				if tree.ShowsPartOf(x.Zxid, path) {
					continue
				}
				if passed++; !reflect.DeepEqual(tree.Get(path), n) {
					t.Fatalf("%q is %+v, and was %+v", path, tree.Get(path), n)
				}
			}
		}})
	}
	if passed < 10_000 {
		t.Errorf("only %d reads could go on", passed)
	}
}

func expirySteps(t *Tree) map[string]expiryStep {
	steps := map[string]expiryStep{}
	for r, step := range t.expiries.stepOf {
		steps[t.pathOf(r)] = step
	}
	return steps
}
