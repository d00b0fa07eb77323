package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// history reads every page, and gives a line for each version and for each end but a full page's.
func (m *machine) history(query string) []string {
	m.t.Helper()
	type versions struct {
		End   string
		Items []struct {
			Operation, Path string
			Data            struct{ Diff []string }
			ACL, ACLBefore  []struct{ Permissions []string }
		}
	}
	all, _ := pageBothWays(m, m.viewAsSuper, "znode/history?"+query, func(page versions) (lines []string) {
		for _, v := range page.Items {
			words := append([]string{v.Operation, v.Path}, v.Data.Diff[min(1, len(v.Data.Diff)):]...)
			if v.Operation == "setACL" {
				words = append(words, fmt.Sprint(v.ACLBefore, v.ACL))
			}
			lines = append(lines, strings.Join(words, " "))
		}
		if page.End != "limit" {
			lines = append(lines, page.End)
		}
		return lines
	})
	return all
}

func TestConsoleGivesTheSameHistoryInPagesOfAnySize(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withAdmin(nil)).start()
	s := m.dial()
	s.do(create("/app", "one"))
	s.do(create("/app/lock", ""))
	s.do(multiOf(setData("/app", "two"), deleteNode("/app/lock"), setData("/app", "three")))
	m.awaitShipped()
	m.stop()
	m = b.machine(withAdmin(nil)).start()
	s = m.dial()
	s.do(proto.Request{Op: proto.OpSetACL, Path: "/app", ACL: []acl.Entry{acl.Anyone(acl.Read)}, Version: -1})
	s.do(deleteNode("/app"))
	m.awaitShipped()

	want := []string{
		"delete /app -three", "setACL /app [{[read write create delete admin]}] [{[read]}]",
		"setData /app -two +three", "delete /app/lock", "setData /app -one +two", "create /app +one", "window",
	}
	for limit := 1; limit <= len(want); limit++ {
		if diff := cmp.Diff(want, m.history(fmt.Sprint("path=/app&limit=", limit))); diff != "" {
			t.Errorf("in pages of %d (-want +got):\n%s", limit, diff)
		}
	}
	if got := m.history("path=/app&kind=children"); !slices.Equal(got, []string{"delete /app/lock", "window"}) {
		t.Errorf("the deleted children are %q", got)
	}
	for search, lines := range map[string][]int{
		"t": {2, 4}, "lock": {3}, "world:": {1, 5}, "127.0.0.1": {0, 1, 2, 3, 4, 5}, "app": {}, "1": {},
	} {
		var found []string
		for _, i := range append(lines, len(want)-1) {
			found = append(found, want[i])
		}
		for _, limit := range []int{1, 100} {
			if diff := cmp.Diff(found, m.history(fmt.Sprint("path=/app&limit=", limit, "&search=", search))); diff != "" {
				t.Errorf("a search for %q in pages of %d (-want +got):\n%s", search, limit, diff)
			}
		}
	}
	page := m.viewAsSuper("znode/history?path=/app")
	page.shows(fmt.Sprintf("%#x", s.Handshake.Session), "items", 0, "session")
	page.shows("127.0.0.1", "items", 0, "author", "address")
	page.shows(nil, "unshippedAfter")
	m.viewAsSuper("znode/data?path=/app/lock&at=" + page.at("items", 3, "before")).want(http.StatusOK)

	for _, bad := range []string{"path=app", "path=/&kind=some", "path=/&after=12", "path=/&after=0x1.-1", "path=/&limit=0"} {
		m.viewAsSuper("znode/history?" + bad).want(http.StatusBadRequest)
	}
}

func TestConsoleSaysWhatAHistoryLacks(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withAdmin(nil)).start()
	s := m.dial()
	var lost string
	for i, request := range []proto.Request{create("/a", "0"), setData("/a", "1"), setData("/a", "2")} {
		m.awaitShipped()
		s.do(request)
		if m.awaitShipped(); i == 1 {
			lost = slices.Max(b.keys("1/logs/"))
		}
	}
	shipped := m.zxid()
	m.link.inject(onBucketCall("put", "", bucketDown)) // Nothing is shipped or healed.
	s.do(setData("/a", "3"))
	m.viewAsSuper("znode/history?path=/a").shows(shipped, "unshippedAfter")

	for _, c := range []struct {
		end  string
		harm func()
	}{{"damage", func() { b.write(lost, "torn") }}, {"gap", func() { b.remove(lost) }}} {
		c.harm()
		if got, want := m.history("path=/a"), []string{"setData /a +2", c.end, "create /a +0", "window"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
