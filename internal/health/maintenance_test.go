package health

import (
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func current(id int64, role string) Member {
	return Member{ID: &id, Role: role, Version: "3.9.4-paddock", duties: &Duties{ID: id, LeaderServes: true}}
}

func TestOrdersAreOnlyForThisRelease(t *testing.T) {
	for version, want := range map[string]string{"3.9.4-abc": "runs Apache ZooKeeper", "3.9.4-paddock": "runs an earlier release"} {
		old := Member{ID: new(int64(2)), Role: "follower", Version: version}
		for to, want := range map[int64]string{2: want, ensemble.AnyVoter: "no follower can take the lead"} {
			if err := (roster{current(1, roleLeader), old}).checkSuccessor(to); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, to %d: got %v, want %q", version, to, err, want)
			}
		}
	}
}

func TestALeaderThatServesNoClientsIsNoPlaceForThem(t *testing.T) {
	leader, follower, observer := current(1, roleLeader), current(2, "follower"), current(3, "observer")
	leader.duties.LeaderServes, follower.duties.LeaderServes = false, false
	for _, m := range []Member{leader, follower} { // The follower would come to lead.
		if (roster{leader, follower}).canSpare(m) || !(roster{leader, follower, observer}).canSpare(m) {
			t.Errorf("the %s should be spared only beside an observer", m.Role)
		}
	}
}
