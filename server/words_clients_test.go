package server_test

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func wantMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("got %q, want %s", got, pattern)
	}
}

func (s session) hexID() string { return fmt.Sprintf("%#x", s.Handshake.Session) }

func TestConsFollowsEachConnection(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	s := m.dial()
	line := func(counts, op, last string) string {
		return `(?m)^ /127\.0\.0\.1:\d+\[1\]\(queued=0,` + counts + `,sid=` + s.hexID() + `,lop=` + op + `,est=\d{13},to=60000,` +
			last + `,llat=\d+,minlat=\d+,avglat=\d+,maxlat=\d+\)$`
	}
	wantMatch(t, m.word("cons"), line("recved=1,sent=0", "SESS", `lzxid=0x1,lresp=\d{13}`))
	s.do(create("/a", ""))
	wantMatch(t, m.word("cons"), line("recved=2,sent=1", "CREA", `lcxid=0x1,lzxid=0x2,lresp=\d{13}`))
	s.do(getData("/a"))
	wantMatch(t, m.word("cons"), line("recved=3,sent=2", "GETD", `lcxid=0x2,lzxid=0x2,lresp=\d{13}`))

	wantMatch(t, m.word("crst"), `^Connection stats reset\.\n$`)
	wantMatch(t, m.word("cons"), line("recved=0,sent=0", "NA", `lzxid=0xffffffffffffffff,lresp=0`))
	wantMatch(t, m.word("srvr"), `Sent: 2\n`)
	wantMatch(t, m.word("srst"), `^Server stats reset\.\n$`)
	wantMatch(t, m.word("srvr"), `Received: 1\nSent: 0\n`)
}

func TestWordsListWatchesAndEphemerals(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	a, b := m.dial(), m.dial()
	a.do(createAs(proto.Ephemeral, "/e"))
	a.do(watchData("/e"))
	a.do(proto.Request{Op: proto.OpGetChildren, Path: "/", Watch: true})
	b.do(watchTree("/e"))
	b.expect(proto.NoNode, proto.Request{Op: proto.OpExists, Path: "/x\n0x1", Watch: true})
	ids := strings.NewReplacer("{a}", a.hexID(), "{b}", b.hexID())
	for word, want := range map[string]string{
		"wchs": "2 connections watching 2 paths\nTotal watches:3\n",
		"wchc": "{a}\n\t/e\n{b}\n\t/e\n\t\"/x\\n0x1\"\n\n",
		"wchp": "/e\n\t{a}\n\t{b}\n\"/x\\n0x1\"\n\t{b}\n\n",
	} {
		if got := m.word(word); got != ids.Replace(want) {
			t.Errorf("%s: got %q, want %q", word, got, ids.Replace(want))
		}
	}
	wantMatch(t, m.word("dump"), ids.Replace(`(?s)^SessionTracker dump:\nSession Sets \([12]\)/\(2\):\n.*\t{a}\n.*\t{b}\n`+
		`ephemeral nodes dump:\nSessions with Ephemerals \(1\):\n{a}:\n\t/e\nConnections dump:\n.*sessionId: {b}\n`))
}

func TestTraceMaskIsKept(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	wantMatch(t, m.word("gtmk"), `^306$`)
	wantMatch(t, m.word("stmk\x00\x00\x00\x00\x00\x00\x01\x02"), `^258$`)

	socket := m.socket().(*net.TCPConn)
	if _, err := io.WriteString(socket, "stmk\n"); err != nil || socket.CloseWrite() != nil {
		t.Fatal("cannot send the word", err)
	}
	answer, _ := io.ReadAll(socket)
	wantMatch(t, string(answer), `needs the mask`)
	wantMatch(t, m.word("gtmk"), `^258$`)
}
