package election

import (
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// The simulator elects among Paddock's peers. These tests play Apache's, which
// send no trailer, do not announce a result, and answer by rules of their own.

// rig is one peer of voters 1 to 3 and observer 4.
type rig struct {
	*Election
	t    *testing.T
	sent map[int64][]wire.Notification
}

func looking(t *testing.T, id int64) *rig {
	r := &rig{t: t, sent: map[int64][]wire.Notification{}}
	cfg := ensemble.Config{ID: id, Tick: 2 * time.Second, SyncLimit: 5, Members: ensemble.Members{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4, Observer: true}}}
	r.Election = New(cfg, true, func(to int64, msg []byte) {
		n, err := wire.ParseNotification(msg)
		if err != nil {
			t.Fatal(err)
		}
		r.sent[to] = append(r.sent[to], n)
	}, slog.New(slog.DiscardHandler))
	for _, m := range cfg.Members {
		if m.ID != id {
			r.Reachable(m.ID, true)
		}
	}
	r.Look(ensemble.Position{AcceptedEpoch: 1, CurrentEpoch: 1, Last: 5})
	return r
}

func says(role ensemble.Role, leader, z, epoch, round int64) wire.Notification {
	return wire.Notification{Role: role, Vote: wire.Vote{Leader: leader, Zxid: z, Epoch: epoch}, Round: round}
}

// hear returns the answers to the sender.
func (r *rig) hear(from int64, n wire.Notification) []wire.Notification {
	clear(r.sent)
	r.Receive(from, n.Append(nil, ""))
	return r.sent[from]
}

const undecided = 0

func (r *rig) wantLeader(want int64) {
	r.t.Helper()
	if got, _ := r.Poll(); got != want {
		r.t.Fatalf("at %v the leader is %d, want %d", r.now, got, want)
	}
}

func (r *rig) joinServer3() {
	r.t.Helper()
	r.hear(2, says(ensemble.Following, 3, 9, 2, 6))
	r.wantLeader(undecided)
	r.hear(3, says(ensemble.Leading, 3, 8, 2, 7))
	r.wantLeader(3)
}

func TestAQuorumWaitsOnlyForAVoterWithinReach(t *testing.T) {
	vote := says(ensemble.Looking, 2, 5, 1, 1)
	for name, end := range map[string]func(*rig){
		"time runs out": func(r *rig) { r.Advance(betterVoteWait) },
		"it agrees":     func(r *rig) { r.hear(3, vote) },
		"it goes":       func(r *rig) { r.Reachable(3, false) },
	} {
		t.Run(name, func(t *testing.T) {
			r := looking(t, 1)
			r.hear(2, vote)
			r.wantLeader(undecided)
			r.Advance(betterVoteWait - 1)
			r.wantLeader(undecided)
			end(r)
			r.wantLeader(2)
		})
	}
}

func TestASettledPeerTellsTheNewEpochAndTheLeadersRound(t *testing.T) {
	r := looking(t, 1)
	r.hear(3, says(ensemble.Leading, 3, 8, 1, 7))
	r.wantLeader(3)
	r.Serve(2)
	want := says(ensemble.Following, 3, 8, 2, 7)
	want.Trailer = wire.Trailer{Paddock: true, HasBucket: true, Serving: true, VerifiesPasswords: true, ChecksHistory: true, ReadsClaims: true, RunsExtensions: true, HandsOver: true}
	want.Report = wire.Report{Position: ensemble.Position{AcceptedEpoch: 1, CurrentEpoch: 1, Last: 5}, Search: 1}
	if got := r.hear(2, says(ensemble.Looking, 2, 0, 0, 1)); len(got) != 1 || got[0] != want {
		t.Errorf("it answers %+v, want %+v", got, want)
	}
}

func TestAnObserverJoinsVotersWhoseRoundsAndZxidsDiffer(t *testing.T) { looking(t, 4).joinServer3() }

func TestAPeerThatIsAheadDoesNotMakeUpApachesQuorum(t *testing.T) {
	r, behind := looking(t, 1), says(ensemble.Leading, 3, 4, 1, 1)
	r.hear(3, behind)
	r.wantLeader(undecided)
	behind.Paddock = true // It would step down at once.
	r.hear(3, behind)
	r.wantLeader(3)
}

func TestNothingIsAnsweredThatApacheWouldAnswerAgain(t *testing.T) {
	voter, observer := looking(t, 1), looking(t, 4)
	voter.joinServer3()
	for name, answers := range map[string][]wire.Notification{
		"a settled voter, to a settled one": voter.hear(2, says(ensemble.Following, 3, 8, 2, 7)),
		"an observer, to a looking voter":   observer.hear(2, says(ensemble.Looking, 2, 5, 1, 9)),
		"a looking voter, to an observer":   looking(t, 1).hear(4, says(ensemble.Looking, math.MinInt64, math.MinInt64, math.MinInt64, 1)),
	} {
		if len(answers) > 0 {
			t.Errorf("%s: answered %+v", name, answers)
		}
	}
}

func TestResendsLeaveApacheTheSilenceThatItNeedsToDecide(t *testing.T) {
	r := looking(t, 1)
	clear(r.sent)
	var sentAt []time.Duration
	for len(sentAt) < 5 {
		r.Advance(r.Deadline())
		r.wantLeader(undecided)
		if len(r.sent[2]) > len(sentAt) {
			sentAt = append(sentAt, r.now)
		}
	}
	for i := 1; i < len(sentAt); i++ {
		if gap := sentAt[i] - sentAt[i-1]; gap <= betterVoteWait || gap > slowestResend {
			t.Fatalf("it resends at %v", sentAt)
		}
	}
}

func TestVotesThatDoNotCount(t *testing.T) {
	for name, test := range map[string]struct {
		from int64
		n    wire.Notification
	}{
		"an observer's":      {4, says(ensemble.Looking, 1, 5, 1, 1)},
		"an unlisted peer's": {9, says(ensemble.Looking, 1, 5, 1, 1)},
		"for an observer":    {2, says(ensemble.Looking, 4, 9, 9, 1)},
		"an abstainer's":     {2, says(ensemble.Looking, 2, wire.None, 9, 1)},
		"an earlier round's": {2, says(ensemble.Looking, 1, 5, 1, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			r := looking(t, 1)
			r.hear(test.from, test.n)
			r.wantLeader(undecided)
			r.Advance(time.Minute)
			r.wantLeader(undecided)
		})
	}
}

func TestUnderApacheTheLowestLivePaddockPeerShips(t *testing.T) {
	r := looking(t, 4)
	r.joinServer3()
	want := func(ships bool, when string) {
		t.Helper()
		if r.Ships() != ships {
			t.Fatalf("%s, it ships: %t", when, !ships)
		}
	}
	want(false, "before it serves")
	r.Serve(2)
	want(true, "as the only Paddock peer")
	other := says(ensemble.Following, 3, 8, 2, 7)
	other.Trailer = wire.Trailer{Paddock: true, HasBucket: true, Serving: true}
	r.hear(1, other)
	want(false, "beside a lower id")

	clear(r.sent)
	r.Advance(5 * r.cfg.Tick)
	r.Poll()
	want(true, "once that has been silent for syncLimit")
	if len(r.sent) != 1 || len(r.sent[1]) != 1 {
		t.Errorf("only Paddock's peers should hear that it is up, as Apache's would answer it: sent %+v", r.sent)
	}
}

func TestOthersAreAQuorumWhileEnoughVotersAreWithinReach(t *testing.T) {
	r := looking(t, 1)
	if !r.OthersAreQuorum() {
		t.Error("two of three are no quorum")
	}
	r.Reachable(2, false)
	if r.OthersAreQuorum() {
		t.Error("a voter and an observer are a quorum")
	}
}

func TestAFreshPeerVotesOnlyOnceEveryVoterIsEmpty(t *testing.T) {
	weightless := says(ensemble.Looking, nobody, math.MinInt64, math.MinInt64, 1)
	weightless.Paddock, weightless.Last = true, 5
	for name, test := range map[string]struct {
		third wire.Notification
		votes bool
	}{
		"an empty Apache":                      {says(ensemble.Looking, 3, 0, 0, 1), true},
		"an Apache with db.autocreate=false":   {says(ensemble.Looking, 3, wire.None, 0, 1), true},
		"an Apache that was standalone":        {says(ensemble.Looking, 3, 20, 0, 1), false},
		"a voter with data but without weight": {weightless, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := looking(t, 1)
			r.Look(ensemble.Position{Trust: ensemble.Fresh})
			r.hear(2, says(ensemble.Looking, 2, 0, 0, 1))
			r.Advance(time.Hour)
			if r.wantLeader(undecided); !r.Abstains() {
				t.Fatal("it votes while a voter is silent")
			}
			r.hear(3, test.third)
			if r.Poll(); r.Abstains() == test.votes {
				t.Errorf("it abstains: %t", r.Abstains())
			}
		})
	}
}

func TestAFounderDoesNotHelpALeaderThatIsBehindIt(t *testing.T) {
	r := looking(t, 1)
	r.Look(ensemble.Position{Trust: ensemble.Founding, AcceptedEpoch: 7, CurrentEpoch: 7, Last: 7 << 32})
	if r.joinServer3(); !r.Abstains() {
		t.Error("the leader may count it")
	}
}

func TestAPeerWhoseOwnForkIsInDoubtConfirmsNoClaim(t *testing.T) {
	r := looking(t, 1)
	r.Reset(ensemble.Stored{IsForking: true})
	claim := says(ensemble.Looking, 2, wire.None, wire.None, 1)
	claim.Paddock, claim.Claim = true, 7
	if answers := r.hear(2, claim); len(answers) != 1 || answers[0].Echo != 0 {
		t.Fatalf("it answered %+v, want no echo", answers)
	}
	clear(r.sent)
	if r.EndFork(); len(r.sent[2]) != 1 || r.sent[2][0].Echo != 7 {
		t.Errorf("then it sent %+v, want the echo", r.sent[2])
	}
}

func TestFollowerNeverShipsInPlaceOfALeaderThatCan(t *testing.T) {
	r := looking(t, 1)
	r.joinServer3()
	leading := says(ensemble.Leading, 3, 8, 2, 7)
	leading.Trailer = wire.Trailer{Paddock: true, HasBucket: true, Serving: true}
	r.hear(3, leading)
	r.Serve(2)
	if r.Reachable(3, false); r.Ships() {
		t.Error("it ships once the leader's election connection has dropped")
	}
}
