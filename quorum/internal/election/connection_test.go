package election

import (
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// connectionRig is server 2's Connection to one peer, with a clock.
type connectionRig struct {
	Connection
	t    *testing.T
	peer *ensemble.Member
	now  time.Duration
}

// await lets time pass until the next step, and returns how long that took.
func (r *connectionRig) await(want Step) time.Duration {
	r.t.Helper()
	began := r.now
	step, deadline := r.Next(r.now, ensemble.Member{ID: 2}, r.peer)
	if step == Wait && deadline != never {
		r.now = deadline
		step, _ = r.Next(r.now, ensemble.Member{ID: 2}, r.peer)
	}
	if step != want {
		r.t.Fatalf("got step %d, want %d", step, want)
	}
	return r.now - began
}

func TestRedialsBackOffUntilAConnectionLastsOrTheMembershipChanges(t *testing.T) {
	r := connectionRig{t: t, peer: &ensemble.Member{ID: 1}}
	var waits []int64
	try := func(openFor time.Duration) {
		waits = append(waits, r.await(Dial).Milliseconds())
		r.Opened(r.now)
		r.now += openFor
		r.End(r.now)
	}
	for range 8 {
		try(0)
	}
	try(2 * MaxRedial)
	try(0)
	try(0)
	r.Relisted()
	try(0)
	if want := []int64{0, 20, 40, 80, 160, 320, 640, 1000, 1000, 0, 20, 0}; !slices.Equal(waits, want) {
		t.Errorf("waited %v ms, want %v", waits, want)
	}
}

func TestLowerIDLeavesTimeForThePeerToDial(t *testing.T) {
	r := connectionRig{t: t, peer: &ensemble.Member{ID: 3}}
	r.await(Knock)
	r.Knocked()
	r.End(r.now)
	if took := r.await(Knock); took != knockWait {
		t.Errorf("it knocked again after %v", took)
	}
	if r.Called(false); !r.IsObsolete() {
		t.Error("it goes on knocking, though the peer has dialled")
	}
	r.End(r.now)
	r.await(Accept)
	r.Opened(r.now)
	r.now += 2 * MaxRedial
	r.End(r.now)
	if took := r.await(Knock); took != minRedial {
		t.Errorf("it knocked %v after losing a connection", took)
	}
}

func TestDialAnswersOnlyTheKnocksThatCameBeforeIt(t *testing.T) {
	r := connectionRig{t: t, peer: &ensemble.Member{ID: 1}}
	r.await(Dial)
	r.Called(true)
	r.Reached()
	if r.Opened(r.now); r.IsObsolete() {
		t.Error("an earlier knock ends the connection")
	}
	if r.Called(true); !r.IsObsolete() {
		t.Error("a later knock leaves the connection open")
	}
}

func TestVoterOnlyAnswersAnObserverOrAnUnlistedPeer(t *testing.T) {
	for afterwards, peer := range map[Step]*ensemble.Member{Wait: {ID: 1, Observer: true}, Forget: nil} {
		r := connectionRig{t: t, peer: peer}
		r.Called(true)
		r.await(Dial)
		r.End(r.now)
		r.await(afterwards)
	}
}
