package server_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

// With its epoch ahead of its history, a follower would win an election against one that has the writes.
func TestFollowerThatCatchesUpStoresHistoryThenEpochThenAcknowledges(t *testing.T) {
	t.Parallel()
	trio := newFaultyTrio(t, settings{})
	leader, followers := trio.start().roles()
	behind, witness := followers[0], followers[1]
	behind.fill("before", 1)
	behind.stop()
	want := witness.fill("missed", 5)
	peers{witness, leader}.stop()

	disk := trio.disks[behind]
	epoch := func() string { return string(behind.snapshotsOn(disk).read("currentEpoch")) }
	behind.start()
	old, syncs, gate := epoch(), behind.tap.syncs.Load(), make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	behind.tap.gate.Store(&gate)
	leader.start()
	testkit.Await(t, "the sync of the missed history", func() error {
		if behind.tap.syncs.Load() == syncs {
			return errors.New("it has not begun")
		}
		return nil
	})
	if now, state := epoch(), leader.word("isro"); now != old || state != "null" {
		t.Fatalf("before the sync, the epoch went from %s to %s, and the leader says %q", old, now, state)
	}
	release()
	peers{leader, behind}.roles()
	if disk = disk.PowerCut(0); epoch() == old {
		t.Fatal("the follower acknowledged an epoch that it has not stored")
	}

	peers{behind, leader}.stop()
	behind.use(disk)
	peers{behind, witness}.start()
	behind.serves(want)
	witness.serves(want)
}

func TestLaggingFollowerGivesNoSessionToAClientThatHasSeenMore(t *testing.T) {
	t.Parallel()
	leader, slow, _ := startTrio(t, nil)
	s := leader.dial()
	slow.dial().do(syncRequest)
	release := slow.tap.holdSync(s, create("/new", "value"))
	hello := s.Resume()
	hello.LastZxidSeen = s.next(proto.OK).Zxid
	early := slow.socket()
	if _, err := early.Write(hello.AppendFrame(nil)); err != nil {
		t.Fatal(err)
	}
	if err := early.SetReadDeadline(time.Now().Add(50 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	if n, _ := early.Read(make([]byte, 1)); n > 0 {
		t.Fatal("the follower answered before it had the write")
	}
	release()
	if err := early.SetReadDeadline(time.Now().Add(testkit.Patience)); err != nil {
		t.Fatal(err)
	}
	if _, err := early.Read(make([]byte, 1)); err != nil {
		t.Fatalf("the follower has caught up, and answers with %v", err)
	}
	slow.dialWith(hello).expectData("/new", "value")

	hello.LastZxidSeen += 1000
	expectDropped(t, slow.socket(), hello.AppendFrame(nil))
}

func TestFollowersAcknowledgementPassesItsWriteThatWaitsForTheLeadersChain(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, nil)
	b.stop()
	direct, forwarded, reader := leader.dial(), a.dial(), a.dial()
	releaseSync := a.tap.holdSync(direct, create("/first", ""))
	state := server.MemberOf(leader.Server).State
	state.Lock()
	unlock := sync.OnceFunc(state.Unlock)
	defer unlock()
	forwarded.send(create("/second", ""))
	a.awaitGauge("outstanding_requests", 1, 1)
	releaseSync()
	testkit.Await(t, "the commit of the first write", func() error {
		reply, err := reader.Do(getData("/first"))
		if err == nil && reply.Code != proto.OK {
			err = errors.New("the follower lacks it")
		}
		return err
	})
	unlock()
	direct.next(proto.OK)
	forwarded.next(proto.OK)
}
