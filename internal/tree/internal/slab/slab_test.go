package slab

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

func withRoot() *Slab {
	s := New()
	s.Insert(Root, "", &Node{ACL: acl.Open})
	return s
}

func TestANodeComesBackAsItWasStored(t *testing.T) {
	s := withRoot()
	for i, want := range []Node{
		{},
		{Data: []byte{}},
		{Data: make([]byte, MaxInline)},
		{Data: make([]byte, MaxInline+1), ACL: acl.New(acl.Anyone(acl.Read))},
		{Data: []byte("x"), Kind: 3, ACL: acl.Open, Sum: 2, Stat: Stat{1, 2, 3, 4, 5, 6, 7, 8, 9}},
		{Stat: Stat{Czxid: math.MaxInt64, Mzxid: math.MinInt64, Ctime: 5, Mtime: -5, Version: -1, Owner: math.MinInt64}},
	} {
		path := fmt.Sprintf("/%0200d", i)
		s.Insert(Root, path, &want)
		r, _ := s.Find(path)
		var got Node
		if s.Load(r, &got); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestPathsWithOneHashAreToldApart(t *testing.T) {
	s, seen := withRoot(), map[uint32]string{}
	var twins []string
	for i := 0; twins == nil; i++ {
		path := fmt.Sprint("/", i)
		if other, ok := seen[s.hash(path)]; ok {
			twins = []string{other, path}
		}
		seen[s.hash(path)] = path
	}
	for _, goes := range twins {
		for _, path := range twins {
			_, first := s.Insert(Root, path, &Node{})
			if _, second := s.Insert(Root, path, &Node{}); !first || second {
				t.Fatalf("%s must go in once", path)
			}
		}
		for _, path := range append([]string{goes}, slices.DeleteFunc(slices.Clone(twins), func(p string) bool { return p == goes })...) {
			r, found := s.Find(path)
			if !found {
				t.Fatalf("%s is lost", path)
			}
			s.Remove(r, path)
			if _, found := s.Find(path); found {
				t.Fatalf("%s is still found", path)
			}
		}
	}
}

func TestTheIndexAgreesWithAMap(t *testing.T) {
	random, x, held := rand.New(rand.NewPCG(1, 0)), new(index), map[entry]bool{}
	for range 100_000 { // Few hashes, all of one shard, so that runs are long and wrap round.
		r := Ref(1 + random.IntN(180))
		e := entry{uint32(r) * 0x9e3779b9 % 100 * 167_771, r}
		if found := slices.Contains(slices.Collect(x.candidates(e.hash)), r); found != held[e] {
			t.Fatalf("%v found: %t", e, found)
		}
		if held[e] = !held[e]; held[e] {
			x.add(e)
		} else {
			x.remove(e)
		}
	}
}

func TestAZnodeTakesUnder60BytesBeyondItsNameAndDataAndGivesThemBack(t *testing.T) {
	const count, nameLength = 300_000, 8
	before, s := testkit.LiveHeap(), withRoot()
	n := Node{Data: make([]byte, 100), ACL: acl.Open, Stat: Stat{Czxid: 1 << 33, Mzxid: 1 << 33, Pzxid: 1 << 33, Ctime: 1 << 41, Mtime: 1 << 41}}
	pathOf := func(i int) string { return fmt.Sprintf("/%0*d", nameLength, i) }
	for i := range count {
		s.Insert(Root, pathOf(i), &n)
	}
	if each := (testkit.LiveHeap()-before)/count - nameLength - len(n.Data); each >= 60 {
		t.Errorf("each takes %d bytes more", each)
	}
	for _, i := range rand.New(rand.NewPCG(1, 0)).Perm(count) {
		r, _ := s.Find(pathOf(i))
		s.Remove(r, pathOf(i))
	}
	if left := testkit.LiveHeap() - before; left > 1<<20 || s.Len() != 1 {
		t.Errorf("%d nodes take %d bytes", s.Len(), left)
	}
}

func TestSurvivorsOfChangingSizesPinNoMoreThanHalfAsMuchAgain(t *testing.T) {
	before, s, kept := testkit.LiveHeap(), withRoot(), 0
	for size := 200; size < 2*MaxInline; size = size * 3 / 2 {
		refs := map[string]Ref{}
		for i := range 10 << 20 / size {
			path := fmt.Sprint("/", size, "-", i)
			if r, _ := s.Insert(Root, path, &Node{Data: make([]byte, size)}); i%10 == 0 {
				kept += Footprint(len(path), size, false)
			} else {
				refs[path] = r
			}
		}
		for path, r := range refs {
			s.Remove(r, path)
		}
	}
	if held := testkit.LiveHeap() - before; held > kept*3/2 {
		t.Errorf("%d nodes of %d bytes hold %d", s.Len(), kept, held)
	}
	runtime.KeepAlive(s)
}

func contents(s *Nodes) map[string]Node {
	all := map[string]Node{}
	for r := range s.All() {
		var n Node
		s.Load(r, &n)
		n.Children = 0
		all[string(s.AppendPath(nil, r))] = n
	}
	return all
}

func TestCompactionChangesNeitherTheNodesNorAFrozenView(t *testing.T) {
	random, s, want := rand.New(rand.NewPCG(2, 0)), withRoot(), map[string]Node{"": {ACL: acl.Open}}
	noise := make([]byte, 3*MaxInline)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var checks sync.WaitGroup
	defer checks.Wait()
	var sweeping int
	for step := range 60_000 {
		path, parent := fmt.Sprint("/", random.IntN(50)), Root
		if r, found := s.Find(path); found && step%20 != 0 {
			path, parent = fmt.Sprint(path, "/", random.IntN(100)), r
		}
		n := Node{Data: noise[step%MaxInline:][:random.IntN(1<<random.IntN(17))], ACL: acl.New(acl.Anyone(random.Int32N(32))), Sum: uint32(step)}
		switch r, found := s.Find(path); {
		case !found:
			s.Insert(parent, path, &n)
			want[path] = n
		case step%3 == 0 && s.NameBytes(r) == 0:
			s.Remove(r, path)
			delete(want, path)
		default:
			s.Store(r, &n)
			want[path] = n
		}
		if s.records.swept.chunk != 0 {
			sweeping++
		}
		if step%5000 == 4999 {
			frozen, then := s.Freeze(), maps.Clone(want)
			checks.Go(func() {
				if !reflect.DeepEqual(contents(frozen), then) {
					t.Errorf("the nodes differ after step %d", step)
				}
			})
		}
	}
	used := map[acl.List]bool{}
	for _, n := range want {
		used[n.ACL] = true
	}
	if listed := slices.Collect(s.ACLs()); sweeping == 0 || len(listed) != len(used) {
		t.Errorf("%d steps ended in a sweep, and %d ACLs are listed of %d", sweeping, len(listed), len(used))
	}
}

func TestAnACLGoesWithItsLastNode(t *testing.T) {
	s, private := withRoot(), acl.New(acl.Anyone(acl.Read))
	a, _ := s.Insert(Root, "/a", &Node{ACL: private})
	b, _ := s.Insert(Root, "/b", &Node{ACL: private})
	if s.Remove(a, "/a"); !slices.Contains(slices.Collect(s.ACLs()), private) {
		t.Error("it has gone while a node has it")
	}
	if s.Store(b, &Node{ACL: acl.Open}); slices.Contains(slices.Collect(s.ACLs()), private) {
		t.Error("it stays")
	}
}

func TestLongACLsAreKnownForAsLongAsANodeHasOne(t *testing.T) {
	s, long := withRoot(), acl.New(acl.Entry{ID: strings.Repeat("x", LongACL)})
	a, _ := s.Insert(Root, "/a", &Node{ACL: long})
	b, _ := s.Insert(Root, "/b", &Node{ACL: long})
	if s.Remove(a, "/a"); !s.HasLongACLs() {
		t.Error("it has gone while a node has it")
	}
	if s.Store(b, &Node{ACL: acl.New(acl.Anyone(acl.Read))}); s.HasLongACLs() {
		t.Error("it stays")
	}
}

func TestASubtreeIsMeasuredWithoutAWalk(t *testing.T) {
	s := withRoot()
	a, _ := s.Insert(Root, "/a", &Node{Data: []byte("1")})
	s.Insert(a, "/a/b", &Node{Data: []byte("23")})
	s.editDirectory(Root).firstChild = Root // A walk would now find nothing.
	if nodes, data := s.MeasureBelow(Root); nodes != 2 || data != 3 || s.PathBytesBelow(Root) != 6 || s.NameBytes(Root) != 1 || s.DataBytes(Root) != 1 {
		t.Errorf("it has %d nodes and %d bytes of data, or wrong lengths", nodes, data)
	}
}

func TestANameLongerThanTheSlackComesAndGoes(t *testing.T) {
	s, path := withRoot(), "/"+strings.Repeat("n", minSlack+100)
	for range 10 {
		r, _ := s.Insert(Root, path, &Node{})
		s.Remove(r, path)
	}
	if chunks := s.records.chunks.count; s.Len() != 1 || chunks > 4 {
		t.Errorf("%d nodes have %d chunks", s.Len(), chunks)
	}
}
