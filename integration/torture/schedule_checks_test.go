package torture

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestRoundsStayWithinWhatPaddockPromises(t *testing.T) {
	s, apache := newSchedule(1, 100*time.Millisecond), []int{2, 5}
	for i := range 5000 {
		round := s.Next(roles{Leader: 1 + i%serverCount, Apache: apache})
		voters, wiped, down := serverCount, map[int]bool{}, map[int]bool{}
		for _, step := range round.Steps() {
			if step.Kind.isReconfig() && step.Begins {
				voters -= len(step.Targets)
			}
			for _, id := range step.Targets {
				if step.Kind == faultWipe {
					wiped[id] = true
				}
				if (step.Kind == faultWipe || step.Kind == faultKill || step.Kind == faultStop) && slices.Contains(apache, id) {
					t.Fatalf("%v ends an Apache server", round)
				}
				if step.Kind.takesProcess() {
					if down[id] == step.Begins {
						t.Fatalf("%v takes server %d twice", round, id)
					}
					down[id] = step.Begins
				}
			}
		}
		if len(round) == 0 || voters-len(wiped) <= voters/2 {
			t.Fatalf("%v is empty, or leaves no intact quorum", round)
		}
	}
}

func TestSeedRepeatsItsRoundsAndSoonDealsEveryKind(t *testing.T) {
	a, b, dealt := newSchedule(7, time.Second), newSchedule(7, time.Second), map[faultKind]bool{}
	for faults := 0; faults < len(faultKinds)+len(frequentKinds); {
		round := a.Next(roles{Leader: 3})
		if again := b.Next(roles{Leader: 3}); !reflect.DeepEqual(round, again) {
			t.Fatalf("got %v, and then %v", round, again)
		}
		for _, f := range round {
			dealt[f.Kind] = true
			faults++
		}
	}
	if len(dealt) != len(faultKinds) {
		t.Errorf("only %v were dealt", dealt)
	}
}
