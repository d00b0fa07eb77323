package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// stall blocks a writer on cue.
type stall struct {
	gate    sync.RWMutex
	entered atomic.Int64
}

func (s *stall) begin(t *testing.T) (end func()) {
	s.gate.Lock()
	s.entered.Store(0)
	end = sync.OnceFunc(s.gate.Unlock)
	t.Cleanup(end)
	return end
}

func (s *stall) awaitBlocked(t *testing.T) {
	t.Helper()
	testkit.Await(t, "a write that blocks", func() error {
		if s.entered.Load() == 0 {
			return errors.New("none has begun")
		}
		return nil
	})
}

func (s *stall) write(w io.Writer, b []byte) (int, error) {
	s.entered.Add(1)
	s.gate.RLock()
	defer s.gate.RUnlock()
	return w.Write(b)
}

type stallingWriter struct {
	io.Writer
	stall *stall
}

func (w stallingWriter) Write(b []byte) (int, error) { return w.stall.write(w.Writer, b) }

type stallingDir struct {
	vfs.Dir
	stall *stall
	file  string
}

func (d stallingDir) OpenFile(name string, flag int) (vfs.File, error) {
	f, err := d.Dir.OpenFile(name, flag)
	if name == d.file {
		f = stallingFile{f, d.stall}
	}
	return f, err
}

type stallingFile struct {
	vfs.File
	stall *stall
}

func (f stallingFile) Write(b []byte) (int, error) { return f.stall.write(f.File, b) }

// auditToStallingFile returns a function that reads the file.
func (m *machine) auditToStallingFile(s *stall) (read func() string) {
	file := filepath.Join(m.t.TempDir(), "audit.log")
	m.config.Settings["audit.enable"], m.config.Settings["audit.file"] = "true", file
	m.openDir = func(path string) vfs.Dir { return stallingDir{vfs.OS(path), s, "audit.log"} }
	return func() string {
		text, err := os.ReadFile(file)
		m.versionDir().check(err)
		return string(text)
	}
}

func (m *machine) logToStallingWriter(s *stall) (read func() string) {
	m.config.Logger = slog.New(slog.NewTextHandler(stallingWriter{&m.log, s}, nil))
	return m.log.String
}

func (m *machine) auditToStallingLog(s *stall) (read func() string) {
	m.config.Settings["audit.enable"] = "true"
	return m.logToStallingWriter(s)
}

const shortTimeoutMs = 1500

// outlastASession returns once a silent session that opens now has expired. It calls meanwhile until then.
func (m *machine) outlastASession(meanwhile func()) {
	m.t.Helper()
	silent := m.dialWith(proto.ConnectRequest{TimeoutMs: shortTimeoutMs})
	expired := make(chan error, 1)
	go func() {
		_, err := silent.Receive()
		expired <- err
	}()
	testkit.Await(m.t, "the end of a silent session", func() error {
		if meanwhile(); len(expired) == 0 {
			return errors.New("it is still open")
		}
		return nil
	})
	m.expectExpired(silent.Resume())
}

func TestOnlyWritesWaitForAStalledAuditLog(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		voters int
		audit  func(*machine, *stall) func() string
	}{
		"file":               {0, (*machine).auditToStallingFile},
		"server's log":       {0, (*machine).auditToStallingLog},
		"file on a follower": {3, (*machine).auditToStallingFile},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var s stall
			limits := settings{"tickTime": "100", "maxSessionTimeout": "3600000", "globalOutstandingLimit": "20"}
			m := newMachine(t, limits)
			if c.voters > 0 {
				_, followers := newEnsemble(t, c.voters, 0, limits).start().roles()
				m = followers[0].machine
				m.stop()
			}
			read := c.audit(m, &s)
			m.versionDir().check(m.start().AwaitServing(t.Context()))
			checkOnlyWritesWait(m, &s, read)
		})
	}
}

func checkOnlyWritesWait(m *machine, s *stall, read func() string) {
	t, ping := m.t, proto.Request{Op: proto.OpPing}
	brief := proto.ConnectRequest{TimeoutMs: shortTimeoutMs}
	reader := m.dial()
	reader.do(create("/a", ""))
	end := s.begin(t)

	// This one's write is committed, and its reply waits.
	writer := m.dialWith(brief)
	writer.send(create("/unanswered", ""))
	var pingsAnswered, writesAnswered atomic.Int64
	go func() {
		for reply, err := writer.Receive(); err == nil; reply, err = writer.Receive() {
			if reply.Op == proto.OpPing {
				pingsAnswered.Add(1)
			} else {
				writesAnswered.Add(1)
			}
		}
	}()
	testkit.Await(t, "the first write", func() error {
		if reply, err := reader.Do(getData("/unanswered")); err != nil || reply.Code != proto.OK {
			return fmt.Errorf("got %v (%w)", reply.Code, err)
		}
		return nil
	})
	// This one fills the queue, so that the server stops reading from it. Like a real client, it is never silent.
	const floods = 200
	flooder := m.dialWith(brief)
	go func() {
		for i := range floods {
			if flooder.Send(create(fmt.Sprint("/", strings.Repeat("x", 100<<10), i), "")) != nil {
				return
			}
		}
		for flooder.Send(ping) == nil {
			time.Sleep(shortTimeoutMs * time.Millisecond / 10)
		}
	}()

	for range 2 { // The server still reads from the flooder as the first begins.
		m.outlastASession(func() {
			writer.send(ping)
			reader.do(ping)
			reader.do(getData("/a"))
			wantMatch(t, m.word("srvr"), "Node count")
		})
	}
	if pingsAnswered.Load() == 0 || writesAnswered.Load() > 0 {
		t.Errorf("%d pings and %d writes were answered during the stall", pingsAnswered.Load(), writesAnswered.Load())
	}
	if made := reader.do(getData("/")).Stat.NumChildren; made >= floods {
		t.Errorf("%d writes were made, though none could be audited", made)
	}

	end()
	for answered := 0; answered < floods; {
		if flooder.next(proto.OK).Op == proto.OpCreate {
			answered++
		}
	}
	if got := strings.Count(read(), "operation=create"); got != floods+2 {
		t.Errorf("%d creates were audited, want %d", got, floods+2)
	}
	testkit.Await(t, "the reply that waited", func() error {
		if writesAnswered.Load() != 1 {
			return errors.New("it has not come")
		}
		return nil
	})
}

func TestNothingWaitsForAStalledLog(t *testing.T) {
	t.Parallel()
	var s stall
	all := newEnsemble(t, 3, 0, nil)
	for _, p := range all {
		p.logToStallingWriter(&s)
	}
	leader, followers := all.start().roles()
	end := s.begin(t)

	// These log under the tree's lock, and an election and a sync log under the quorum's.
	leader.dial().expect(proto.AuthFailed, addAuthOf("unknown", ""))
	s.awaitBlocked(t)
	leader.fill("before", 2)
	wantMatch(t, leader.word("srvr"), "Mode: leader")
	stopped := make(chan error)
	go func() { stopped <- leader.Close() }()
	followers.roles()
	followers.serve(followers[0].fill("after", 2))

	end()
	leader.versionDir().check(<-stopped)
	leader.awaitLog("unknown auth scheme")
}

// A member notes its committed zxid in dataDir, which need not be the log's disk.
func TestWritesDoNotWaitForTheNoteOfTheCommittedZxid(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, settings{"snapCount": "10"})
	stalls := map[*machine]*stall{}
	for _, p := range all {
		s := new(stall)
		stalls[p.machine] = s
		p.openDir = func(path string) vfs.Dir { return stallingDir{vfs.OS(path), s, vfs.TempPrefix + "paddock.json"} }
	}
	leader, _ := all.start().roles()
	// Until its id is confirmed, a history has more to store.
	testkit.Await(t, "a confirmed history", func() error {
		var state storage.State
		if err := json.Unmarshal(leader.versionDir().read("paddock.json"), &state); err != nil || state.History.IsConfirmed() {
			return err
		}
		return errors.New("it is tentative")
	})
	s, client := stalls[leader.machine], leader.dial()
	defer s.begin(t)()
	client.do(create("/a", ""))
	s.awaitBlocked(t)

	for range 30 { // A snapshot falls due.
		client.do(setData("/a", "x"))
	}
	wantMatch(t, leader.word("srvr"), "Mode: leader")
}
