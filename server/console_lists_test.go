package server_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// pageBothWays reads a list to its end by next, and back from its last page by previous, which must give the same lines.
func pageBothWays[P any](m *machine, view func(string) adminReply, route string, lines func(P) []string) (forward []string, pages int) {
	m.t.Helper()
	var at struct{ Previous, Next string }
	read := func(name, cursor string) []string {
		var page P
		body := view(route + "&" + name + "=" + url.QueryEscape(cursor)).want(http.StatusOK).body
		if err := errors.Join(json.Unmarshal(body, &page), json.Unmarshal(body, &at)); err != nil {
			m.t.Fatal(err)
		}
		return lines(page)
	}
	var backward []string
	for ; pages == 0 || at.Next != ""; pages++ {
		backward = read("after", at.Next)
		forward = append(forward, backward...)
	}
	for cursor := at.Previous; cursor != ""; cursor = at.Previous {
		if backward = append(read("upTo", cursor), backward...); at.Next != cursor {
			m.t.Errorf("in %s, the page up to %.50q goes on after %.50q", route, cursor, at.Next)
		}
	}
	if !slices.Equal(forward, backward) {
		m.t.Errorf("%s gives %.50q forwards, and %.50q backwards", route, forward, backward)
	}
	return forward, pages
}

func (m *machine) viewAsAnyone(route string) adminReply { return m.view(route) }

// pages reads a list two items at a time, and returns one field of each.
func (m *machine) pages(route, field string) []string {
	m.t.Helper()
	all, _ := pageBothWays(m, m.viewAsAnyone, route+"&limit=2", func(page struct{ Items []map[string]any }) (values []string) {
		for _, item := range page.Items {
			values = append(values, fmt.Sprint(item[field]))
		}
		return values
	})
	return all
}

func TestConsoleListsArePagedSearchedAndOrdered(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	s, other := m.dial(), m.dial()
	s.do(create("/q", ""))
	for _, prefix := range []string{"z-lock-", "a-lock-", "m-read-"} {
		s.do(createAs(proto.EphemeralSequential, "/q/"+prefix))
	}
	s.do(create("/q/user-1234567890", ""))
	for _, path := range []string{"/q/z-lock-0000000000", "/q/a-lock-0000000001", "/q", "/"} {
		s.do(watchData(path))
	}
	other.do(watchData("/q"))
	id := fmt.Sprintf("%#x", s.Handshake.Session)
	for _, c := range [][3]string{
		{"znode/children?path=/q&order=sequence", "name", "user-1234567890 z-lock-0000000000 a-lock-0000000001 m-read-0000000002"},
		{"znode/children?path=/q&search=lock", "name", "a-lock-0000000001 z-lock-0000000000"},
		{"znode/descendants?path=/&search=-read", "name", "q/m-read-0000000002"},
		{"watches?", "path", "/q / /q/a-lock-0000000001 /q/z-lock-0000000000"},
		{"watches?search=z-", "path", "/q/z-lock-0000000000"},
		{"sessions?search=" + strings.ToUpper(id[2:]), "id", id},
		{fmt.Sprint("sessions?search=", s.Handshake.Session), "id", id},
		{"sessions?search=127.0.0.1:", "id", fmt.Sprintf("%s %#x", id, other.Handshake.Session)},
		{"sessions?search=192.0.2", "id", ""},
	} {
		if got := strings.Join(m.pages(c[0], c[1]), " "); got != c[2] {
			t.Errorf("%s gives %s, want %s", c[0], got, c[2])
		}
	}
	first := m.view("sessions/" + id + "?limit=1&search=lock")
	second := m.view("sessions/" + id + "?search=lock&after=" + first.at("ephemerals", "next") + "&watchedAfter=" + first.at("watched", "next"))
	second.shows("[/q/z-lock-0000000000]", "ephemerals", "items")
	second.shows("/q/z-lock-0000000000", "watched", "items", 0, "path")
	back := m.view("sessions/" + id + "?search=lock&upTo=" + second.at("ephemerals", "previous") + "&watchedUpTo=" + second.at("watched", "previous"))
	for _, list := range []string{"ephemerals", "watched"} {
		back.shows(first.at(list), list)
	}
	for _, bad := range []string{"watches?after=/q", "znode/children?path=/q&order=size", "watches/sessions", "watches/sessions?path=/&after=me"} {
		m.view(bad).want(http.StatusBadRequest)
	}
}

func TestConsoleFindsSessionsAndWatchersOnAnyMember(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, withAdmin(nil))
	var ids []string
	var last session
	for _, p := range []*peer{leader, a, a, b, b} {
		last = p.dial()
		last.expect(proto.NoNode, proto.Request{Op: proto.OpExists, Path: "/awaited", Watch: true})
		ids = append(ids, fmt.Sprintf("%#x", last.Handshake.Session))
	}
	if got := a.pages("watches/sessions?path=/awaited", "id"); !slices.Equal(got, slices.Sorted(slices.Values(ids))) {
		t.Errorf("the watchers are %s, want %s", got, ids)
	}
	a.view("watches/sessions?path=/awaited&limit=1&upTo="+slices.Sorted(slices.Values(ids))[1]).shows(3, "more")
	route := "sessions/" + ids[len(ids)-1]
	remote := a.view(route)
	remote.shows(b.view("server").at("id"), "elsewhere", "member")
	remote.shows(b.view(route).at("connection", "client"), "elsewhere", "client")
	remote.shows(nil, "expiresInMs")

	last.Close()
	a.awaitView(route, nil, "elsewhere")
	if gone := a.view(route); gone.at("expiresInMs") == "<nil>" || gone.at("skipped") != "<nil>" {
		t.Errorf("a session without a connection is %s", gone.body)
	}
	id := b.view("server").at("id")
	b.stop()
	a.view("watches/sessions?path=/awaited").shows(id, "skipped", 0, "id")
}

func TestConsoleTakesAPasswordAsTypedAndBlamesAWrongOne(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	m.dial().do(createFor("/anns", "digest", adminDigest("ann", "pw ")))
	as := func(login string) adminReply {
		return m.view("znode?path=/anns", "Authorization", "digest-base64 "+base64.StdEncoding.EncodeToString([]byte(login)))
	}
	as("ann:pw ").want(http.StatusOK)
	m.view("znode?path=/", "Authorization", "digest-base64 ann:pw").want(http.StatusBadRequest)
	if message := as("ann:pw").want(http.StatusForbidden).at("message"); !strings.Contains(message, `the password that you gave for "ann" does not open it`) {
		t.Errorf("the message is %q", message)
	}
}
