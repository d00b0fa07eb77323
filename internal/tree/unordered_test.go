package tree

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

func TestNodesInAnyOrderMakeTheSameTree(t *testing.T) {
	type input struct {
		path string
		stat Stat
		data []byte
		list acl.List
	}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var nodes []input
		for i := range 200 {
			n := input{stat: Stat{Czxid: int64(i), Mzxid: random.Int64N(999), Pzxid: int64(i + random.IntN(2)), Mtime: 5}}
			switch {
			case i == 1:
				n.path = SystemPath
			case i > 150: // A chain, deeper than placeholders go.
				n.path = nodes[i-1].path + "/deep"
			case i > 1:
				n.path = fmt.Sprint(nodes[random.IntN(i)].path, "/", i)
			}
			n.stat.CVersion = []int32{0, 7, highCounter}[random.IntN(3)]
			n.stat.Owner = []int64{0, 0, ContainerOwner, TTLOwner(9)}[random.IntN(4)]
			n.data = slices.Repeat([]byte{byte(i)}, []int{0, 3, 300, MaxPackedData + 1}[random.IntN(4)])
			n.list = []acl.List{acl.Open, acl.New(acl.Anyone(acl.Read))}[random.IntN(2)]
			nodes = append(nodes, n)
		}
		ordered, unordered := NewBuilder(nil), NewUnorderedBuilder()
		for i, j := range random.Perm(len(nodes)) {
			a, b := nodes[i], nodes[j]
			if err := ordered.Add(a.path, a.stat, a.data, a.list); err != nil {
				t.Fatal(err)
			}
			lent := slices.Clone(b.data)
			if err := unordered.Add(b.path, b.stat, lent, b.list); err != nil {
				t.Fatal(err)
			}
			clear(lent)
		}
		got, err := unordered.Finish(999)
		if err != nil {
			t.Fatal(err)
		}
		all := func(t *Tree) []any {
			expiring := slices.DeleteFunc(slices.Sorted(t.Expiring(1<<30, 1)), func(path string) bool { return path == "" })
			counters := slices.SortedFunc(t.HighCounters(), func(a, b Counter) int { return strings.Compare(a.Path, b.Path) })
			return []any{t.Digest(), t.Size(), t.usage(""), counters, expiring, maps.Collect(t.Freeze().Nodes())}
		}
		if !reflect.DeepEqual(all(got), all(ordered.Finish(999))) {
			t.Errorf("seed %d: the trees differ", seed)
		}
	}
}

func TestUnorderedNodesMustMakeATree(t *testing.T) {
	for want, paths := range map[string][]string{
		`"/a" is missing`:      {"", "/a/b"},
		`"/" is missing`:       {"/a"},
		`"/a" appears twice`:   {"/a/b", "/a", "", "/a"},
		`"/a/b" appears twice`: {"/a/b", "/a/b"},
	} {
		b := NewUnorderedBuilder()
		var err error
		for _, path := range paths {
			err = b.Add(path, Stat{}, nil, acl.Open)
		}
		if err == nil {
			_, err = b.Finish(1)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", paths, err, want)
		}
	}
}

func TestDeepOrphanCostsNoMoreThanItsPath(t *testing.T) {
	var before, after runtime.MemStats
	b, path := NewUnorderedBuilder(), strings.Repeat("/a", 10_000)
	runtime.ReadMemStats(&before)
	err := b.Add(path, Stat{}, nil, acl.Open)
	if err == nil {
		_, err = b.Finish(1)
	}
	runtime.ReadMemStats(&after)
	if text := fmt.Sprint(err); !strings.Contains(text, "is missing") || len(text) > 300 {
		t.Errorf("got an error of %d bytes: %.300s", len(text), text)
	}
	if cost := after.TotalAlloc - before.TotalAlloc; cost > 100*uint64(len(path)) {
		t.Errorf("a path of %d bytes took %d", len(path), cost)
	}
}
