package console

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"

	"github.com/paddock-zk/paddock/internal/acl"
)

func TestAnACLIsJudgedOnceAndFewVerdictsAreKept(t *testing.T) {
	judged := 0
	s := sight{judge: func(list acl.List) bool { judged++; return list == acl.Open }}
	closed := acl.New(acl.Anyone(acl.Write))
	for range 100 {
		if s.hides(acl.Open) || !s.hides(closed) || judged != 2 {
			t.Fatalf("%d judgements left %v", judged, s.verdicts)
		}
	}
	for i := range 2 * maxVerdicts {
		if !s.hides(acl.New(acl.Entry{ID: fmt.Sprint(i)})) || s.hides(acl.Open) || len(s.verdicts) > maxVerdicts {
			t.Fatalf("at ACL %d, %d verdicts are kept, or one is wrong", i, len(s.verdicts))
		}
	}
}

func TestWalksTakeTurnsAndNoneStartsForAViewerWhoHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		console, started, end := &Console{turn: semaphore.NewWeighted(1)}, make(chan struct{}, 3), make(chan struct{})
		walk := func(ctx context.Context) <-chan error {
			result := make(chan error, 1)
			go func() {
				_, err := inTurn(func(*request) (any, error) {
					started <- struct{}{}
					return <-end, nil
				})(&request{Console: console, http: httptest.NewRequestWithContext(ctx, "", "/", nil)})
				result <- err
			}()
			synctest.Wait()
			return result
		}
		impatient, leave := context.WithCancel(t.Context())
		first, second, third := walk(t.Context()), walk(impatient), walk(t.Context())
		if len(started) != 1 {
			t.Errorf("%d walks run at once", len(started))
		}
		leave()
		close(end)
		if err := errors.Join(<-first, <-third); err != nil || <-second == nil || len(started) != 2 {
			t.Errorf("%d walks ran for the two viewers who stayed: %v", len(started), err)
		}
	})
}
