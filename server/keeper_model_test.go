package server_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// plainModel runs each of Keeper's extensions as the plain operations that it stands for.
type plainModel struct {
	session
	parts []proto.Request // Of the multi that is being put together.
}

func check(path string, version int32) proto.Request {
	return proto.Request{Op: proto.OpCheck, Path: path, Version: version}
}

func multiRead(parts ...proto.Request) proto.Request {
	return proto.Request{Op: proto.OpMultiRead, Parts: parts}
}

// try returns the code that each of alternatives would get after the parts so far, and changes nothing.
func (m *plainModel) try(alternatives ...proto.Request) (codes []proto.Code) {
	var trials []proto.Request
	for _, req := range alternatives {
		trials = append(trials, multiOf(append(slices.Clone(m.parts), req, check("/never", 0))...))
	}
	replies, err := m.DoAll(trials)
	if err != nil {
		m.t.Fatal(err)
	}
	for _, reply := range replies {
		codes = append(codes, reply.Parts[len(m.parts)].Code)
	}
	return codes
}

// add takes req into the multi if it passes. Some failures mean only that there is nothing to do.
func (m *plainModel) add(req proto.Request, harmless ...proto.Code) proto.Code {
	code := m.try(req)[0]
	if code == proto.OK {
		m.parts = append(m.parts, req)
	} else if slices.Contains(harmless, code) {
		return proto.OK
	}
	return code
}

// expand returns the codes that req may get.
func (m *plainModel) expand(req proto.Request) []proto.Code {
	plain := req
	plain.Op = req.Op.Plain()
	switch req.Op {
	case proto.OpCreateIfNotExists:
		return []proto.Code{m.add(plain, proto.NodeExists)}
	case proto.OpTryRemove:
		return []proto.Code{m.add(plain, proto.NoNode, proto.BadVersion, proto.NotEmpty)}
	case proto.OpCheckNotExists:
		code := m.try(plain)[0]
		return []proto.Code{map[proto.Code]proto.Code{proto.OK: proto.NodeExists, proto.NoAuth: proto.NoAuth}[code]}
	case proto.OpCheckStat: // Of its Stat, only the version is given.
		return []proto.Code{cmp.Or(m.add(plain), m.add(check(req.Path, req.Stat.Version)))}
	case proto.OpRemoveRecursive:
		return m.removeRecursive(req)
	}
	return []proto.Code{m.add(req)}
}

func (m *plainModel) removeRecursive(req proto.Request) (failures []proto.Code) {
	switch code := m.try(deleteNode(req.Path))[0]; code {
	case proto.NoNode:
		return []proto.Code{proto.OK}
	case proto.NoAuth:
		return []proto.Code{code}
	}
	var checks []proto.Request
	for _, p := range modelPaths(req.Path) {
		checks = append(checks, check(p, proto.AnyVersion))
	}
	found := map[string]proto.Code{}
	for i, code := range m.try(checks...) {
		if code != proto.NoNode {
			found[checks[i].Path] = code
		}
	}
	if len(found) > int(req.Limit) {
		failures = append(failures, proto.NotEmpty)
	}
	for _, p := range slices.Backward(slices.Sorted(maps.Keys(found))) {
		if found[path.Dir(p)] == proto.NoAuth || m.add(deleteNode(p)) == proto.NoAuth { // It must be listed, too.
			return append(failures, proto.NoAuth)
		}
	}
	if failures == nil {
		return []proto.Code{proto.OK}
	}
	return failures
}

// modelPaths returns root and all that a random request can make below it.
func modelPaths(root string) []string {
	paths := []string{root}
	if strings.Count(root, "/") < 4 {
		paths = slices.Concat(paths, modelPaths(root+"/a"), modelPaths(root+"/b"))
	}
	return paths
}

func anyStat() *proto.Stat {
	return new(proto.ReadStat(jute.NewReader(bytes.Repeat([]byte{0xff}, proto.StatSize))))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomPath(random *rand.Rand) string {
	names := []string{"/m"}
	for range 1 + random.IntN(3) {
		names = append(names, pick(random, "a", "b"))
	}
	return path.Join(names...)
}

func randomWrite(random *rand.Rand) proto.Request {
	p, version, stat := randomPath(random), random.Int32N(3)-1, anyStat()
	stat.Version = random.Int32N(3) - 1
	ensure := create(p, pick(random, "", "data"))
	if ensure.Op = proto.OpCreateIfNotExists; random.IntN(8) == 0 {
		ensure.Mode = proto.Ephemeral
	}
	return pick(random, ensure, ensure, ensure, ensure, setData(p, "set"),
		proto.Request{Op: proto.OpCheckNotExists, Path: p, Version: version}, proto.Request{Op: proto.OpCheckStat, Path: p, Version: version, Stat: stat},
		proto.Request{Op: proto.OpTryRemove, Path: p, Version: version}, proto.Request{Op: proto.OpRemoveRecursive, Path: p, Limit: random.Uint32N(7)})
}

func randomListing(random *rand.Rand, p string, most uint32) proto.Request {
	details := proto.Details{Filter: proto.Filter(random.IntN(3)), WithStat: random.IntN(2) == 0, WithData: random.IntN(2) == 0}
	return pick(random,
		proto.Request{Op: proto.OpFilteredList, Path: p, Details: proto.Details{Filter: details.Filter}},
		proto.Request{Op: proto.OpDetailedList, Path: p, Details: details},
		proto.Request{Op: proto.OpListRecursive, Path: p, Limit: pick(random, random.Uint32N(most), proto.NoLimit)})
}

// list is a listing made of plain reads, with its children sorted.
func (s session) list(req proto.Request) (want client.Reply) {
	parent, _ := s.Do(proto.Request{Op: proto.OpGetChildren2, Path: req.Path})
	if parent.Code != proto.OK {
		return client.Reply{ReplyHeader: proto.ReplyHeader{Code: parent.Code}}
	}
	var reads []proto.Request
	for _, name := range slices.Sorted(slices.Values(parent.Children)) {
		reads = append(reads, getData(path.Join(req.Path, name)))
	}
	children, err := s.DoAll(reads)
	if err != nil {
		s.t.Fatal(err)
	}
	for i, child := range children {
		switch p := reads[i].Path; {
		case req.Op == proto.OpListRecursive:
			if child.Code == proto.OK {
				want.Children = append(want.Children, p)
			}
			if child.Stat.NumChildren > 0 {
				want.Children = append(want.Children, s.list(proto.Request{Op: req.Op, Path: p}).Children...)
			}
		case child.Code != proto.OK && req.Details != proto.Details{}:
			return client.Reply{ReplyHeader: proto.ReplyHeader{Code: child.Code}}
		case req.Filter == proto.AllChildren || (req.Filter == proto.EphemeralChildren) == (child.Stat.EphemeralOwner != 0):
			if want.Children = append(want.Children, path.Base(p)); req.WithStat {
				want.Stats = append(want.Stats, child.Stat)
			}
			if req.WithData {
				want.Values = append(want.Values, child.Data)
			}
		}
	}
	if req.Op != proto.OpListRecursive {
		want.Stat = parent.Stat
	}
	return want
}

func sortedBy[T any](names []string, items []T) (sorted []T) {
	of := map[string]T{}
	for i, item := range items {
		of[names[i]] = item
	}
	for _, name := range slices.Sorted(maps.Keys(of)) {
		sorted = append(sorted, of[name])
	}
	return sorted
}

// wantListing compares the reply to a listing with the model's, and returns its code.
func (s session) wantListing(req proto.Request, got client.Reply) proto.Code {
	s.t.Helper()
	want := s.list(req)
	if req.Op == proto.OpListRecursive { // Any that are no deeper than the first left out will do.
		depth := func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") }
		isListed := func(p string) int { return -min(slices.Index(got.Children, p), 0) }
		if len(want.Children) > int(req.Limit) {
			slices.SortFunc(want.Children, func(a, b string) int { return cmp.Or(depth(a, b), isListed(a)-isListed(b)) })
			want.Children = want.Children[:req.Limit]
		}
		if slices.Sort(want.Children); !slices.IsSortedFunc(got.Children, depth) {
			s.t.Fatalf("%+v is not breadth first: %q", req, got.Children)
		}
	}
	got.Stats, got.Values = sortedBy(got.Children, got.Stats), sortedBy(got.Children, got.Values)
	slices.Sort(got.Children)
	got.Xid, got.Zxid, got.Op = 0, 0, 0
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.t.Fatalf("%+v (-plain +extension):\n%s", req, diff)
	}
	return got.Code
}

func (s session) dialectOfKeeper() session {
	s.t.Helper()
	s.do(getData(proto.KeeperFeaturesPath))
	return s
}

// effects returns what root, a superuser, can see of the tree whoever made it, and the events since the last call.
func effects(root session) (nodes map[string]string, events []string) {
	root.do(syncRequest)
	nodes = map[string]string{}
	for p, n := range root.tree() {
		nodes[p] = fmt.Sprint(string(n.Data), n.ACL, n.Stat.Version, n.Stat.CVersion, n.Stat.EphemeralOwner != 0)
	}
	for _, e := range root.Events() {
		events = append(events, fmt.Sprint(e.Type, e.Path))
	}
	slices.Sort(events) // Siblings go in no set order.
	return nodes, events
}

var modelSettings = settings{"forceSync": "no", superDigestKey: adminDigest("root", "pw")}

func TestExtensionsMatchAModelOfPlainOperations(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for seed := range uint64(2) {
		leader, follower, _ := startTrio(t, modelSettings)
		runAgainstPlainModel(t, rand.New(rand.NewPCG(seed, 0)), []*peer{leader, follower}[seed].machine, seen)
		if n := follower.gauge("digest_mismatches_count"); n > 0 {
			t.Errorf("the follower met %d wrong digests", n)
		}
	}
	for call, codes := range map[string][]proto.Code{
		"checkNotExists": {proto.NodeExists}, "checkStat": {proto.NoNode, proto.BadVersion}, "tryRemove": nil,
		"createIfNotExists": {proto.NoNode, proto.NoChildrenForEphemerals}, "removeRecursive": {proto.NotEmpty},
		"filteredList": {proto.NoNode}, "detailedList": {proto.NoNode}, "listRecursive": {proto.NoNode},
	} {
		for _, code := range append(codes, proto.OK, proto.NoAuth) {
			if !seen[fmt.Sprint(call, code)] {
				t.Errorf("no %s gave %v", call, code)
			}
		}
	}
}

func runAgainstPlainModel(t *testing.T, random *rand.Rand, m *machine, seen map[string]bool) {
	twin := newMachine(t, modelSettings).start()
	s, model, roots := m.dial().dialectOfKeeper(), &plainModel{session: twin.dial()}, []session{m.dial(), twin.dial()}
	for _, root := range roots {
		root.do(addAuthOf("digest", "root:pw"))
		root.do(create("/m", ""))
		root.do(proto.Request{Op: proto.OpAddWatch, Path: "/m", WatchKind: proto.AddRecursive})
	}
	for step := range 600 {
		perms := pick(random, acl.All, acl.All, acl.All, acl.All, acl.All&^acl.Read, acl.All&^acl.Delete, acl.All&^acl.Create)
		lock := proto.Request{Op: proto.OpSetACL, Path: randomPath(random), ACL: []acl.Entry{acl.Anyone(perms)}, Version: proto.AnyVersion}
		for _, root := range roots {
			_, _ = root.Do(lock) // The znode may be missing.
		}
		req := randomWrite(random)
		parts := []proto.Request{req}
		if req.Op == proto.OpSetData || random.IntN(3) == 0 {
			parts = append(parts, randomWrite(random), randomWrite(random))
			req = multiOf(parts...)
		}
		reply, err := s.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		results := append(slices.Clone(reply.Parts), reply)
		model.parts = nil
		for i, part := range parts {
			got := results[i]
			if want := model.expand(part); !slices.Contains(want, got.Code) || reply.Outcome() == proto.OK && (got.Op != part.Op || part.Op.IsCreate() && got.Path != part.Path) {
				t.Fatalf("step %d: %+v in %+v gave %+v, want %v", step, part, req, got, want)
			}
			if seen[fmt.Sprint(part.Op.Call(), got.Code)] = true; got.Code != proto.OK {
				model.parts = nil
				break
			}
		}
		model.do(multiOf(model.parts...))
		gotNodes, gotEvents := effects(roots[0])
		if nodes, events := effects(roots[1]); !maps.Equal(gotNodes, nodes) || !slices.Equal(gotEvents, events) {
			t.Fatalf("step %d: %+v left %v and fired %q, want %v and %q", step, req, gotNodes, gotEvents, nodes, events)
		}

		listings := []proto.Request{randomListing(random, path.Dir(randomPath(random)), 6), randomListing(random, randomPath(random), 6)}
		for i, together := range s.do(multiRead(listings...)).Parts {
			alone, _ := s.Do(listings[i])
			s.wantListing(listings[i], together)
			seen[fmt.Sprint(listings[i].Op.Call(), s.wantListing(listings[i], alone))] = true
		}
	}
}

// These are long enough to be made from a frozen view.
func TestLongListingsMatchPlainReads(t *testing.T) {
	t.Parallel()
	const count = 3000
	random, s := rand.New(rand.NewPCG(1, 0)), newMachine(t, nil).start().dial()
	parts := []proto.Request{create("/big", "")}
	for i := range count {
		child := create(fmt.Sprint("/big/", random.Uint64()), strings.Repeat("x", random.IntN(40)))
		if i%3 == 0 {
			child.Mode = proto.Ephemeral
		}
		if parts = append(parts, child); i%300 == 1 {
			parts = append(parts, create(child.Path+"/below", ""))
		}
	}
	s.do(multiOf(parts...))
	for _, isLocked := range []bool{false, true} {
		if isLocked {
			s.do(proto.Request{Op: proto.OpSetACL, Path: parts[2].Path, ACL: []acl.Entry{acl.Anyone(acl.Admin)}})
		}
		for range 8 {
			req := randomListing(random, "/big", 50)
			alone, _ := s.Do(req)
			s.wantListing(req, alone)
			s.wantListing(req, s.do(multiRead(getData("/missing"), req, getData("/big"))).Parts[1])
		}
		for filter := range proto.EphemeralChildren + 1 {
			req := proto.Request{Op: proto.OpListPage, Path: "/big", Details: proto.Details{Filter: filter, WithStat: filter > 0}, Limit: 1 + random.Uint32N(count/2)}
			s.wantListing(req, s.allPages(req))
		}
	}
}

// allPages joins them into one reply.
func (s session) allPages(req proto.Request) (all client.Reply) {
	for {
		page, err := s.Do(req)
		if err != nil || page.Code != proto.OK {
			return page
		}
		all.Children, all.Stats, all.Stat = append(all.Children, page.Children...), append(all.Stats, page.Stats...), page.Stat
		if len(page.Children) > int(req.Limit) || !slices.IsSorted(all.Children) {
			s.t.Fatalf("%+v gave %d names, sorted: %t", req, len(page.Children), slices.IsSorted(all.Children))
		}
		if req.Data = page.Next; page.Next == nil {
			return all
		}
	}
}

func TestPagesOfALargeDirectoryAreFewAndWholeInAnyOrderOfCreation(t *testing.T) {
	t.Parallel()
	const count, perMulti = 24_000, 2000
	s, random := newMachine(t, nil).start().dial(), rand.New(rand.NewPCG(1, 2))
	for dir, number := range map[string]func(int) int{
		"/rising": func(i int) int { return i }, "/falling": func(i int) int { return count - i },
		"/random": func(int) int { return random.Int() }, "/striped": func(i int) int { return i%15*count + i },
	} {
		s.do(create(dir, ""))
		var want []string
		for len(want) < count {
			var parts []proto.Request
			for range perMulti {
				want = append(want, fmt.Sprintf("%0200d", number(len(want))))
				parts = append(parts, create(dir+"/"+want[len(want)-1], ""))
			}
			s.do(multiOf(parts...))
		}
		slices.Sort(want)
		var got []string
		req, pages := proto.Request{Op: proto.OpListPage, Path: dir, Limit: proto.NoLimit}, 0
		for ; pages == 0 || req.Data != nil; pages++ {
			page := s.do(req)
			got, req.Data = append(got, page.Children...), page.Next
		}
		if !slices.Equal(got, want) || pages < 5 || pages > 6 {
			t.Errorf("%s: %d names in %d pages", dir, len(got), pages)
		}
	}
}
