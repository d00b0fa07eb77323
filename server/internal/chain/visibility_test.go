package chain

import (
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

func TestAnACLIsJudgedOnceAndFewVerdictsAreKept(t *testing.T) {
	judged := 0
	s := Visibility{judge: func(list acl.List) bool { judged++; return list == acl.Open }}
	closed := acl.New(acl.Anyone(acl.Write))
	for range 100 {
		if s.Hides(acl.Open) || !s.Hides(closed) || judged != 2 {
			t.Fatalf("%d judgements left %v", judged, s.verdicts)
		}
	}
	for i := range 2 * maxVerdicts {
		if !s.Hides(acl.New(acl.Entry{ID: fmt.Sprint(i)})) || s.Hides(acl.Open) || len(s.verdicts) > maxVerdicts {
			t.Fatalf("at ACL %d, %d verdicts are kept, or one is wrong", i, len(s.verdicts))
		}
	}
}
