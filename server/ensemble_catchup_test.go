package server_test

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/await"
)

// With its epoch ahead of its history, a follower would win an election against one that has the writes.
func TestFollowerThatCatchesUpStoresHistoryThenEpochThenAcknowledges(t *testing.T) {
	t.Parallel()
	leader, behind, witness := startTrio(t, nil)
	behind.fill("before", 1)
	behind.stop()
	want := witness.fill("missed", 5)
	peers{witness, leader}.stop()

	epoch := func() string {
		text, err := os.ReadFile(behind.epochPath("currentEpoch"))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	behind.start()
	old, syncs, gate := epoch(), behind.tap.syncs.Load(), make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	behind.tap.gate.Store(&gate)
	leader.start()
	await.Until(t, "the sync of the missed history", func() error {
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
	if epoch() == old {
		t.Fatal("the follower acknowledged an epoch that it has not stored")
	}

	peers{behind, leader}.stop()
	peers{behind, witness}.start()
	behind.serves(want)
	witness.serves(want)
}
