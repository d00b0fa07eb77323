package server_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// logTap counts, holds and fails the writes and syncs of a machine's logs.
type logTap struct {
	t                   *testing.T
	writes, syncs       atomic.Int64 // Begun.
	failWrite, failSync atomic.Bool  // Each fails once, so a retry would succeed.
	gate                atomic.Pointer[chan struct{}]
}

var errTapped = errors.New("the disk is on fire")

// startTapped starts a server, and returns the tap on its logs.
func startTapped(t *testing.T, extra settings) (*machine, *logTap) {
	t.Helper()
	m, tap := newMachine(t, extra), &logTap{t: t}
	m.openDir = func(path string) vfs.Dir { return tappedDir{vfs.OS(path), tap} }
	return m.start(), tap
}

// holdSync sends a write, and returns while that write's sync is held.
func (tap *logTap) holdSync(s session, write proto.Request) (release func()) {
	tap.t.Helper()
	gate := make(chan struct{})
	tap.gate.Store(&gate)
	release = sync.OnceFunc(func() { close(gate) })
	tap.t.Cleanup(release)
	before := tap.syncs.Load()
	s.send(write)
	testkit.Await(tap.t, "a sync", func() error {
		if tap.syncs.Load() == before {
			return errors.New("none has begun")
		}
		return nil
	})
	return release
}

// passOne lets the held sync finish, and holds the next.
func (tap *logTap) passOne() { *tap.gate.Load() <- struct{}{} }

type tappedDir struct {
	vfs.Dir
	tap *logTap
}

func (d tappedDir) OpenFile(name string, flag int) (vfs.File, error) {
	f, err := d.Dir.OpenFile(name, flag)
	if err == nil && strings.HasPrefix(name, "log.") {
		f = tappedLog{f, d.tap}
	}
	return f, err
}

type tappedLog struct {
	vfs.File
	tap *logTap
}

func (f tappedLog) WriteAt(b []byte, offset int64) (int, error) {
	if f.tap.writes.Add(1); f.tap.failWrite.Swap(false) {
		return 0, errTapped
	}
	return f.File.WriteAt(b, offset)
}

func (f tappedLog) Sync() error {
	f.tap.syncs.Add(1)
	if gate := f.tap.gate.Load(); gate != nil {
		<-*gate
	}
	if f.tap.failSync.Swap(false) {
		return errTapped
	}
	return f.File.Sync()
}

// gauge returns one of mntr's numbers.
func (m *machine) gauge(name string) int {
	m.t.Helper()
	answer := m.word("mntr")
	match := regexp.MustCompile(`(?m)^zk_` + name + `\t(\d+)$`).FindStringSubmatch(answer)
	if match == nil {
		m.t.Fatalf("mntr has no %s:\n%s", name, answer)
	}
	value, _ := strconv.Atoi(match[1])
	return value
}

func (m *machine) awaitGauge(name string, least, most int) {
	m.t.Helper()
	testkit.Await(m.t, name, func() error {
		if got := m.gauge(name); got < least || got > most {
			return fmt.Errorf("it is %d, want %d to %d", got, least, most)
		}
		return nil
	})
}

// socket connects without a handshake.
func (m *machine) socket() net.Conn {
	m.t.Helper()
	socket, err := net.Dial("tcp", m.Addr())
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { socket.Close() })
	return socket
}

// expectDropped sends b, and expects the server to hang up without a word.
func expectDropped(t *testing.T, socket net.Conn, b []byte) {
	t.Helper()
	if _, err := socket.Write(b); err != nil && !client.IsHangUp(err) { // A reset that came first is reported here.
		t.Fatal(err)
	}
	if err := socket.SetDeadline(time.Now().Add(testkit.Patience)); err != nil {
		t.Fatal(err)
	}
	if answer, err := io.ReadAll(socket); len(answer) > 0 || err != nil && !client.IsHangUp(err) {
		t.Fatalf("got %q (%v), want a hang-up", answer, err)
	}
}

func (m *machine) expectExpired(hello proto.ConnectRequest) {
	m.t.Helper()
	if _, err := client.Dial(m.t.Context(), m.Addr(), hello); !errors.Is(err, client.ErrSessionExpired) {
		m.t.Fatalf("resuming session %#x: got %v, want %v", hello.Session, err, client.ErrSessionExpired)
	}
}

func (s session) send(reqs ...proto.Request) {
	s.t.Helper()
	if err := s.Send(reqs...); err != nil {
		s.t.Fatal(err)
	}
}

// stream is send for more than the server will read at once. A failure shows
// as missing replies.
func (s session) stream(reqs []proto.Request) {
	var sending sync.WaitGroup
	sending.Go(func() { _ = s.Send(reqs...) })
	s.t.Cleanup(func() {
		s.Close()
		sending.Wait()
	})
}

func (s session) next(code proto.Code) client.Reply {
	s.t.Helper()
	reply, err := s.Receive()
	if err != nil || reply.Code != code {
		s.t.Fatalf("xid %d: got %v (%v), want %v", reply.Xid, reply.Code, err, code)
	}
	return reply
}

func (s session) expectHangUp() {
	s.t.Helper()
	if reply, err := s.Receive(); !client.IsHangUp(err) {
		s.t.Fatalf("got %+v (%v), want a hang-up", reply.ReplyHeader, err)
	}
}

// expectSilence gives a wrong reply or event time to show itself.
func (s session) expectSilence() {
	s.t.Helper()
	defer func(timeout time.Duration) { s.Timeout = timeout }(s.Timeout)
	s.Timeout = 50 * time.Millisecond
	reply, err := s.Receive()
	if events := s.Events(); !errors.Is(err, os.ErrDeadlineExceeded) || len(events) > 0 {
		s.t.Fatalf("got %+v (%v) and events %v, want silence", reply.ReplyHeader, err, events)
	}
}

func (s session) expectEvent(kind proto.EventType, path string) {
	s.t.Helper()
	event, err := s.NextEvent()
	if err != nil || event.Type != kind || event.Path != path {
		s.t.Fatalf("got event %+v (%v), want type %d on %s", event, err, kind, path)
	}
}

func (s session) expectData(path, want string) {
	s.t.Helper()
	if got := string(s.do(getData(path)).Data); got != want {
		s.t.Fatalf("%s holds %.40q (%d bytes), want %.40q (%d bytes)", path, got, len(got), want, len(want))
	}
}

var pingRequest = proto.Request{Op: proto.OpPing}

func createAs(mode proto.CreateMode, path string) proto.Request {
	req := create(path, "")
	req.Mode = mode
	return req
}

func deleteNode(path string) proto.Request {
	return proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion}
}

func watchData(path string) proto.Request {
	return proto.Request{Op: proto.OpGetData, Path: path, Watch: true}
}

func watchTree(path string) proto.Request {
	return proto.Request{Op: proto.OpAddWatch, Path: path, WatchKind: proto.AddRecursive}
}
