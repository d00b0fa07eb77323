package server_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

type settings = map[string]string

// machine is a disk and a configuration, on which a server can start many times.
type machine struct {
	*server.Server // The latest start's.
	config         server.Config
	openDir        func(path string) vfs.Dir
	log            logBuffer
	t              *testing.T
}

func newMachine(t *testing.T, extra settings) *machine {
	m := &machine{t: t, openDir: vfs.OS}
	m.config = server.Config{
		DataDir:  t.TempDir(),
		Settings: settings{"4lw.commands.whitelist": "*", "preAllocSize": "64"},
		Logger:   slog.New(slog.NewTextHandler(&m.log, nil)),
	}
	maps.Copy(m.config.Settings, extra)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("log of the server in %s:\n%s", m.config.DataDir, m.log.String())
		}
	})
	return m
}

func (m *machine) tryStart(ctx context.Context) error {
	s, err := server.StartOn(ctx, m.config, m.openDir)
	if err == nil {
		m.Server = s
		m.log.source.Store(s)
		m.t.Cleanup(func() { _ = s.Close() }) // A test that cares calls stop.
	}
	return err
}

func (m *machine) start() *machine {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), testkit.Patience)
	defer cancel()
	if err := m.tryStart(ctx); err != nil {
		m.t.Fatal(err)
	}
	return m
}

func (m *machine) stop() {
	m.t.Helper()
	if err := m.Close(); err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) awaitLog(text string) {
	m.t.Helper()
	testkit.Await(m.t, "a log line", func() error {
		if !strings.Contains(m.log.String(), text) {
			return fmt.Errorf("none has %q", text)
		}
		return nil
	})
}

// word returns the answer to a four-letter word.
func (m *machine) word(word string) string {
	m.t.Helper()
	answer, err := client.FourLetterWord(m.Addr(), word)
	if err != nil {
		m.t.Fatal(err)
	}
	return answer
}

// session is a connection whose methods fail the test on any surprise.
type session struct {
	*client.Conn
	t *testing.T
}

// dial opens a session with the longest timeout that the server allows.
func (m *machine) dial() session {
	m.t.Helper()
	return m.dialWith(proto.ConnectRequest{TimeoutMs: 3_600_000})
}

func (m *machine) dialWith(hello proto.ConnectRequest) session {
	m.t.Helper()
	conn, err := client.Dial(m.t.Context(), m.Addr(), hello)
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { conn.Close() })
	return session{conn, m.t}
}

func (s session) expect(code proto.Code, req proto.Request) client.Reply {
	s.t.Helper()
	reply, err := s.Do(req)
	if err != nil || reply.Code != code {
		s.t.Fatalf("%v %s: got %v (%v), want %v", req.Op, req.Path, reply.Code, err, code)
	}
	return reply
}

func (s session) do(req proto.Request) client.Reply {
	s.t.Helper()
	return s.expect(proto.OK, req)
}

// tree returns every znode but the server's own, which name the timeline.
func (s session) tree() map[string]client.Node {
	s.t.Helper()
	nodes, err := s.Walk("/")
	if err != nil {
		s.t.Fatal(err)
	}
	maps.DeleteFunc(nodes, func(path string, _ client.Node) bool { return strings.HasPrefix(path, "/zookeeper") })
	return nodes
}

func create(path, data string) proto.Request {
	return proto.Request{Op: proto.OpCreate, Path: path, Data: []byte(data), ACL: []acl.Entry{acl.Anyone(acl.All)}}
}

func setData(path, data string) proto.Request {
	return proto.Request{Op: proto.OpSetData, Path: path, Data: []byte(data), Version: -1}
}

func getData(path string) proto.Request { return proto.Request{Op: proto.OpGetData, Path: path} }

type logBuffer struct {
	mu     sync.Mutex
	text   bytes.Buffer
	source atomic.Pointer[server.Server] // String waits for what it has queued.
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	if s := b.source.Load(); s != nil {
		server.DrainLog(s)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
