//go:build interop

package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// writeAs creates /USER-before, logs in, and then makes transactions of several kinds.
func writeAs(t *testing.T, conn *client.Conn, user string) {
	t.Helper()
	create(t, conn, "/"+user+"-before", proto.Persistent)
	mustDo(t, conn, proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte(user + ":secret")})
	if reply, err := conn.Do(proto.Request{Op: proto.OpDelete, Path: "/absent"}); err != nil || reply.Code != proto.NoNode {
		t.Fatal(reply.Code, err)
	}
	create(t, conn, "/"+user, proto.Ephemeral)
	create(t, conn, "/"+user+"-after", proto.Persistent)
	set := proto.Request{Op: proto.OpSetData, Path: "/" + user, Data: []byte("x"), Version: proto.AnyVersion}
	mustDo(t, conn, set)
	mustDo(t, conn, proto.Request{Op: proto.OpMulti, Parts: []proto.Request{set, {Op: proto.OpDelete, Path: "/" + user + "-before"}}})
	mustDo(t, conn, proto.Request{Op: proto.OpCloseSession})
}

// authorsOf returns the author of each transaction of conn's session in a server's own log, once that has its end.
func authorsOf(t *testing.T, s *rig.Server, conn *client.Conn) (authors []string) {
	t.Helper()
	var listing string
	testkit.Await(t, "the session's end in the log", func() (err error) {
		listing, err = s.Command("log", "--data-dir", s.DataDir(), "--session", fmt.Sprintf("%#x", uint64(conn.Handshake.Session)))
		if err == nil && !strings.Contains(listing, "closeSession") {
			err = fmt.Errorf("it has:\n%s", listing)
		}
		return err
	})
	for _, m := range regexp.MustCompile(`Z 0x\w+ (.+) session=`).FindAllStringSubmatch(listing, -1) {
		authors = append(authors, m[1])
	}
	return authors
}

func wantAuthors(t *testing.T, s *rig.Server, conn *client.Conn, first, rest string) {
	t.Helper()
	authors := authorsOf(t, s, conn)
	if len(authors) < 4 || authors[0] != first || strings.Join(authors[1:], "") != strings.Repeat(rest, len(authors)-1) {
		t.Errorf("the authors are %q, want %q and then only %q", authors, first, rest)
	}
}

// evict has a superuser close a new session through m, and returns its connection.
func evict(t *testing.T, m *rig.Member) *client.Conn {
	t.Helper()
	conn := m.Dial()
	survey := health.Survey{Timeout: time.Minute, Digests: func(string) [][]byte { return [][]byte{[]byte(superuser)} }}
	if err := survey.CloseSession(t.Context(), []health.Member{{Address: m.Addr}}, health.SessionID(conn.Handshake.Session)); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestApacheFollowsAndLeadsAHistoryWithAuthors(t *testing.T) {
	t.Parallel()
	e := newEnsemble(t, rig.Paddock, 3)
	observer := e.AddObserver(rig.Paddock)
	leader := e.Start(e.Members...)
	followers := e.Except(leader, observer)
	apache := followers[0]
	e.Swap(apache, rig.Apache)
	for user, m := range map[string]*rig.Member{"leader": leader, "apache": apache, "follower": followers[1], "observer": observer} {
		conn := m.Dial()
		writeAs(t, conn, user)
		wantAuthors(t, followers[1].Server, conn, "address=127.0.0.1", "address=127.0.0.1 user=digest:"+user)
		wantAuthors(t, apache.Server, conn, "by=unknown", "by=unknown")
	}
	user, _, _ := strings.Cut(superuser, ":")
	if got := authorsOf(t, leader.Server, evict(t, observer)); !slices.Equal(got, []string{"by=operator address=127.0.0.1 user=digest:" + user}) {
		t.Errorf("an eviction through the observer is by %q", got)
	}
	wantSameDigests(t, e)

	// These start on files with trailers, and one of them leads.
	e.Swap(followers[1], rig.Apache)
	e.Swap(leader, rig.Apache)
	evict(t, observer)
	conn := observer.Dial()
	writeAs(t, conn, "later")
	wantAuthors(t, observer.Server, conn, "by=unknown", "by=unknown")
	wantSameDigests(t, e)
}

func TestAuthorsAreKeptOnceNoMemberRunsTheLastRelease(t *testing.T) {
	t.Parallel()
	e := newEnsemble(t, rig.Paddock, 3)
	leader := e.Start(e.Members...)
	old := e.Except(leader)[0]
	named := leader.Dial()
	writeAs(t, named, "named")
	wantAuthors(t, old.Server, named, "address=127.0.0.1", "address=127.0.0.1 user=digest:named")

	var tries int
	awaitLastAuthor := func(want string) {
		testkit.Await(t, "writes with "+want, func() error {
			conn := leader.Dial()
			tries++
			writeAs(t, conn, fmt.Sprint("user", tries))
			if authors := authorsOf(t, old.Server, conn); !strings.HasPrefix(authors[len(authors)-1], want) {
				return fmt.Errorf("the authors are %q", authors)
			}
			return nil
		})
	}
	e.Swap(old, rig.LastRelease) // It starts on files with trailers.
	awaitLastAuthor("by=unknown")
	wantSameDigests(t, e)
	e.Swap(old, rig.Paddock)
	awaitLastAuthor("address=")
}
