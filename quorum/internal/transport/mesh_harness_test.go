package transport

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func voter(t *testing.T, id int64) ensemble.Member {
	return ensemble.Member{ID: id, Host: "127.0.0.1", ElectionPort: testkit.ReservePort(t)}
}

func observer(t *testing.T, id int64) ensemble.Member {
	m := voter(t, id)
	m.Observer = true
	return m
}

func configOf(self ensemble.Member, others ...ensemble.Member) ensemble.Config {
	return ensemble.Config{
		ID: self.ID, Members: append(ensemble.Members{self}, others...),
		Tick: testkit.Patience, SyncLimit: 2, DialTimeout: testkit.Patience,
	}
}

// node is a mesh and a record of all that it has told its handler and its log.
type node struct {
	*Mesh
	t *testing.T

	mu     sync.Mutex
	events map[int64][]string // "up", "down" and messages.
	logged bytes.Buffer
}

func listen(t *testing.T, cfg ensemble.Config) *node {
	t.Helper()
	n := &node{t: t, events: map[int64][]string{}}
	var err error
	if n.Mesh, err = ListenMesh(cfg, cfg.Self(), n, slog.New(slog.NewTextHandler(n, nil))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	return n
}

func start(t *testing.T, self ensemble.Member, others ...ensemble.Member) *node {
	t.Helper()
	n := listen(t, configOf(self, others...))
	n.Start()
	return n
}

// Received answers a question, from within the handler.
func (n *node) Received(from int64, msg []byte) {
	n.record(from, string(msg))
	if question, ok := strings.CutSuffix(string(msg), "?"); ok {
		n.Send(from, []byte(question+"!"))
	}
}

func (n *node) Reachable(id int64, up bool) {
	n.record(id, map[bool]string{true: "up", false: "down"}[up])
}

func (n *node) record(id int64, event string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.events[id] = append(n.events[id], event)
}

func (n *node) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.logged.Write(p)
}

func (n *node) eventsOf(id int64) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.events[id])
}

func (n *node) logText() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.logged.String()
}

// sees waits until these are the latest events about a peer.
func (n *node) sees(id int64, want ...string) {
	n.t.Helper()
	testkit.Await(n.t, fmt.Sprintf("events %.40q from %d", want, id), func() error {
		if got := n.eventsOf(id); !slices.Equal(got[max(0, len(got)-len(want)):], want) {
			return fmt.Errorf("got %.40q", got)
		}
		return nil
	})
}

func (n *node) logs(want string) {
	n.t.Helper()
	testkit.Await(n.t, "a log line with "+want, func() error {
		if got := n.logText(); !strings.Contains(got, want) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

// wire encodes numbers, and strings after their lengths, without the code under test.
func wire(fields ...any) (b []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(text))), text...)
		} else {
			b, _ = binary.Append(b, binary.BigEndian, field)
		}
	}
	return b
}

func helloOf(m ensemble.Member) []byte { return wire(int64(-65536), m.ID, m.ElectionAddrs()[0]) }

// socket is a peer's end of a connection, worked by the test.
type socket struct {
	net.Conn
	t *testing.T
}

func own(t *testing.T, conn net.Conn, err error) socket {
	t.Helper()
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		err = conn.SetDeadline(time.Now().Add(testkit.Patience))
	}
	if err != nil {
		t.Fatal(err)
	}
	return socket{conn, t}
}

func (n *node) dialledWith(first []byte) socket {
	n.t.Helper()
	conn, err := net.Dial("tcp", n.cfg.Self().ElectionAddrs()[0])
	return own(n.t, conn, err).says(first)
}

// answerAs listens on m's port, and returns a function that takes the next call.
func answerAs(t *testing.T, m ensemble.Member) (accept func() socket) {
	t.Helper()
	listener, err := net.Listen("tcp", m.ElectionAddrs()[0])
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	if err := listener.(*net.TCPListener).SetDeadline(time.Now().Add(testkit.Patience)); err != nil {
		t.Fatal(err)
	}
	return func() socket {
		t.Helper()
		conn, err := listener.Accept()
		return own(t, conn, err)
	}
}

func (s socket) says(b []byte) socket {
	s.t.Helper()
	if _, err := s.Write(b); err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (s socket) hears(want []byte) socket {
	s.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(s, got); err != nil || !bytes.Equal(got, want) {
		s.t.Fatalf("read %.80q, %v; want %.80q", got, err, want)
	}
	return s
}

func (s socket) isClosed() {
	s.t.Helper()
	if rest, err := io.ReadAll(s); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		s.t.Fatalf("read %.80q, %v; want the connection closed", rest, err)
	}
}
