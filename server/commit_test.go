package server_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestNothingShowsAWriteBeforeItsSync(t *testing.T) {
	t.Parallel()
	m, tap := startTapped(t, nil)
	writer, reader, rival := m.dial(), m.dial(), m.dial()
	before := writer.do(create("/a", "old")).Zxid
	reader.do(watchTree("/"))

	release := tap.holdSync(writer, setData("/a", "new"))
	writer.send(getData("/a"), create("/b", ""))
	m.awaitGauge("outstanding_requests", 3, 3)
	rival.send(create("/b", "")) // Its refusal would give the other create away.
	m.awaitGauge("outstanding_requests", 4, 4)
	if got := reader.do(getData("/a")); string(got.Data) != "old" || got.Zxid != before {
		t.Errorf("read %q at zxid %d, want the old value at %d", got.Data, got.Zxid, before)
	}
	reader.expect(proto.NoNode, getData("/b"))
	for _, s := range []session{writer, reader, rival} {
		s.expectSilence()
	}

	release()
	writer.next(proto.OK)
	if got := writer.next(proto.OK).Data; string(got) != "new" {
		t.Errorf("the read behind the write got %q", got)
	}
	rival.next(proto.NodeExists)
	reader.expectEvent(proto.NodeDataChanged, "/a")
	reader.expectData("/a", "new")
}

func TestWritesThatArriveDuringASyncShareTheNext(t *testing.T) {
	t.Parallel()
	const sessions, each = 4, 25
	for maxBatch, want := range map[string]int64{"1000": 1, "30": 4} {
		m, tap := startTapped(t, settings{"maxBatchSize": maxBatch})
		var writers []session
		for range sessions {
			writers = append(writers, m.dial())
		}
		release := tap.holdSync(m.dial(), create("/a", ""))
		writesBefore, syncsBefore := tap.writes.Load(), tap.syncs.Load()
		for _, s := range writers {
			s.send(slices.Repeat([]proto.Request{setData("/a", "")}, each)...)
		}
		m.awaitGauge("outstanding_requests", 1+sessions*each, 1+sessions*each)
		release()
		for _, s := range slices.Repeat(writers, each) {
			s.next(proto.OK)
		}
		if writes, syncs := tap.writes.Load()-writesBefore, tap.syncs.Load()-syncsBefore; writes != want || syncs != want {
			t.Errorf("maxBatchSize=%s: %d writes and %d syncs, want %d of each", maxBatch, writes, syncs, want)
		}
	}
}

func TestWithoutForceSyncOnlyAStopSyncsTheLog(t *testing.T) {
	t.Parallel()
	m, tap := startTapped(t, settings{"forceSync": "no"})
	m.dial().do(create("/a", ""))
	if writes, syncs := tap.writes.Load(), tap.syncs.Load(); writes == 0 || syncs != 0 {
		t.Errorf("%d writes and %d syncs before the reply, want writes alone", writes, syncs)
	}
	if m.stop(); tap.syncs.Load() == 0 {
		t.Error("the server stopped without a sync")
	}
}

func TestFailedLogStopsTheServerWithNoRetryAndNoReply(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*logTap) *atomic.Bool{
		"write": func(tap *logTap) *atomic.Bool { return &tap.failWrite },
		"sync":  func(tap *logTap) *atomic.Bool { return &tap.failSync },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, tap := startTapped(t, nil)
			writer, watcher := m.dial(), m.dial()
			writer.do(create("/kept", "acknowledged"))
			watcher.do(watchTree("/"))
			wantWrites, wantSyncs := tap.writes.Load()+1, tap.syncs.Load()
			if name == "sync" {
				wantSyncs++
			}

			fault(tap).Store(true)
			writer.send(create("/doomed", ""), getData("/doomed"), create("/behind", ""))
			writer.expectHangUp()
			if watcher.expectHangUp(); len(watcher.Events()) > 0 {
				t.Error("an event showed the failed write")
			}
			<-m.Done()
			if err := m.Close(); !errors.Is(err, errTapped) {
				t.Errorf("Close returned %v, want the disk's error", err)
			}
			if writes, syncs := tap.writes.Load(), tap.syncs.Load(); writes != wantWrites || syncs != wantSyncs {
				t.Errorf("%d writes and %d syncs, want %d and %d", writes, syncs, wantWrites, wantSyncs)
			}
			m.start().dial().expectData("/kept", "acknowledged")
		})
	}
}

func TestFailedLogReleasesAllWhoWait(t *testing.T) {
	t.Parallel()
	m, tap := startTapped(t, settings{"request_throttle_max_requests": "1"})
	writer, stalled, expiring := m.dial(), m.dial(), m.dial()
	release := tap.holdSync(writer, create("/a", ""))
	stalled.send(create("/b", ""))
	errs := make(chan error, 2)
	go func() { errs <- m.ExpireSession(expiring.Handshake.Session) }()
	go func() {
		_, err := client.Dial(t.Context(), m.Addr(), proto.ConnectRequest{})
		errs <- err
	}()
	stalled.expectSilence()
	tap.failSync.Store(true)
	release()
	for range cap(errs) {
		if <-errs == nil {
			t.Error("a session opened or expired without its sync")
		}
	}
	stalled.expectHangUp()
	<-m.Done()
}

func TestCloseAnswersWhatIsInFlight(t *testing.T) {
	t.Parallel()
	m, tap := startTapped(t, nil)
	s, prober := m.dial(), m.dial()
	release := tap.holdSync(s, create("/a", ""))
	s.send(setData("/a", "last"), getData("/a"))
	m.awaitGauge("outstanding_requests", 3, 3)

	go m.Close()
	prober.Timeout = 200 * time.Millisecond
	testkit.Await(t, "the server to take no more requests", func() error {
		if _, err := prober.Do(pingRequest); err == nil {
			return errors.New("it answered a ping")
		}
		return nil
	})
	release()
	for range 3 {
		s.next(proto.OK)
	}
	s.expectHangUp()
	m.stop()
	m.start().dialWith(s.Resume()).expectData("/a", "last")
}

func TestPipelinedRequestsRunInOrder(t *testing.T) {
	t.Parallel()
	const rounds = 500
	m := newMachine(t, nil).start()
	var sessions []session
	for i := range 4 {
		s, path := m.dial(), fmt.Sprint("/", i)
		s.do(create(path, ""))
		var requests []proto.Request
		for version := range int32(rounds) {
			write := setData(path, "")
			write.Version = version
			requests = append(requests, write, getData(path), write, pingRequest)
		}
		s.stream(requests)
		sessions = append(sessions, s)
	}
	for version := range int32(rounds) {
		for _, s := range sessions { // The client itself fails a reply that is out of turn.
			write, read := s.next(proto.OK), s.next(proto.OK)
			if read.Stat.Version != version+1 || read.Zxid < write.Zxid {
				t.Fatalf("write %d at zxid %d, then read version %d at zxid %d", version+1, write.Zxid, read.Stat.Version, read.Zxid)
			}
			s.next(proto.BadVersion)
			s.next(proto.OK)
		}
	}
}

func TestEventPrecedesEveryReplyThatShowsItsChange(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"forceSync": "no"}).start()
	m.dial().do(create("/a", ""))
	var writing sync.WaitGroup
	defer writing.Wait()
	for range 2 {
		writer := m.dial()
		defer writer.Close()
		writing.Go(func() {
			for err := error(nil); err == nil; {
				_, err = writer.Do(setData("/a", ""))
			}
		})
	}

	// The first reads are answered at once, and the last by the write's commit.
	s := m.dial()
	last := s.do(watchData("/a"))
	for range 1000 {
		s.send(watchData("/a"), watchData("/a"), setData("/a", ""), watchData("/a"))
		for range 4 {
			reply, want := s.next(proto.OK), 0
			if watching := last.Op == proto.OpGetData; watching && reply.Stat.Mzxid != last.Stat.Mzxid {
				want = 1
			}
			if events := s.Events(); len(events) != want {
				t.Fatalf("mzxid went from %d to %d after the events %+v, want %d", last.Stat.Mzxid, reply.Stat.Mzxid, events, want)
			}
			last = reply
		}
	}
}
