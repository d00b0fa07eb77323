package server_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// subtreePages joins the names on all the pages of a query.
func (m *machine) subtreePages(query string) (names []string, pages int) {
	return pageBothWays(m, m.viewAsAnyone, "znode/descendants?"+query, func(page struct{ Items []struct{ Name string } }) (names []string) {
		for _, item := range page.Items {
			names = append(names, item.Name)
		}
		return names
	})
}

func TestConsolePagesThroughWhatIsVisibleOfAnySubtree(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	s := m.dial()
	for seed, c := range []struct{ count, limit int }{{0, 1}, {60, 1}, {600, 7}, {16_000, 1000}} {
		random, root := rand.New(rand.NewPCG(uint64(seed), 3)), fmt.Sprint("/t", seed)
		parts, dirs := []proto.Request{create(root, "")}, []string{root}
		isHidden, want := map[string]bool{}, map[string][]string{}
		for i := range c.count {
			parent, kind := dirs[random.IntN(len(dirs))*random.IntN(2)], "persistent"
			child := create(fmt.Sprint(parent, "/a", []string{"", "-", " é"}[random.IntN(3)], i), "")
			if random.IntN(4) == 0 {
				child.Mode, kind = proto.Ephemeral, "ephemeral"
			} else {
				dirs = append(dirs, child.Path)
			}
			if isHidden[child.Path] = isHidden[parent]; random.IntN(20) == 0 {
				isHidden[child.Path], child.ACL = true, []acl.Entry{acl.Anyone(acl.Create)}
			}
			if parts = append(parts, child); !isHidden[child.Path] {
				name := child.Path[len(root)+1:]
				want[kind], want["all"] = append(want[kind], name), append(want["all"], name)
			}
		}
		for some := range slices.Chunk(parts, 2000) {
			s.do(multiOf(some...))
		}
		m.view("znode/descendants?path="+root).shows(c.count, "total")
		for _, kind := range []string{"all", "persistent", "ephemeral"} {
			slices.SortFunc(want[kind], func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
			got, pages := m.subtreePages(fmt.Sprintf("path=%s&kind=%s&limit=%d", root, kind, c.limit))
			if !slices.Equal(got, want[kind]) || pages > len(got)/c.limit+1 {
				t.Errorf("%s of %d znodes: %d names in %d pages, want %d", kind, c.count, len(got), pages, len(want[kind]))
			}
		}
	}
}

func TestConsoleEndsALongSearchAndGoesOnFromThere(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	s, dir := m.dial(), "/t/"+strings.Repeat("x", 12_000) // To open a directory costs as much as its path is long.
	s.do(multiOf(create("/t", ""), create(dir, "")))
	for batch := range 50 {
		var parts []proto.Request
		for i := range 30 {
			below := fmt.Sprint(dir, "/", batch, "-", i)
			parts = append(parts, create(below, ""), create(below+"/leaf", ""))
		}
		s.do(multiOf(parts...))
	}
	s.do(proto.Request{Op: proto.OpCreate, Path: "/t/z", ACL: create("", "").ACL, Mode: proto.Ephemeral})
	if names, pages := m.subtreePages("path=/t&kind=ephemeral"); !slices.Equal(names, []string{"z"}) || pages != 2 {
		t.Errorf("it found %.20q in %d pages", names, pages)
	}
	if size := len(m.view("znode/descendants?path=/t&limit=1000").body); size > 1300<<10 {
		t.Errorf("a page of long paths has %d bytes", size)
	}
}

func TestConsoleFiltersGiveNoClueToAHiddenZnode(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	s := m.dial()
	s.do(multiOf(create("/q", ""), create("/q/x", ""), proto.Request{Op: proto.OpCreate, Path: "/q/m", ACL: []acl.Entry{acl.Anyone(acl.Create)}}, create("/q/m/open", "")))
	s.do(proto.Request{Op: proto.OpCreate, Path: "/q/y", ACL: create("", "").ACL, Mode: proto.Ephemeral})
	for _, query := range []string{"after=m", "after=m/a", "after=m/open", "upTo=m", "upTo=m/a", "upTo=m/open"} {
		way, _, _ := strings.Cut(query, "=")
		m.wantSamePage("znode/descendants?path=/q&", query, way+"=n")
	}
	for _, route := range []string{"znode/children?path=/q&kind=", "znode/descendants?path=/q&kind="} {
		for kind, name := range map[string]string{"persistent": "x", "ephemeral": "y"} {
			page := m.view(route + kind)
			page.shows(name, "items", 0, "name")
			page.shows(1, "hidden")
			page.lacks("open", map[string]string{"x": `"y"`, "y": `"x"`}[name])
		}
		m.view(route + "ttl").want(http.StatusBadRequest)
	}
}
