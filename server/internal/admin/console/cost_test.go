package console

import (
	"context"
	"errors"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"
)

func TestWalksTakeTurnsAndNoneStartsForAViewerWhoHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		console, started, end := &Console{walking: semaphore.NewWeighted(1)}, make(chan struct{}, 3), make(chan struct{})
		walk := func(ctx context.Context) <-chan error {
			result := make(chan error, 1)
			go func() {
				_, err := oneAtATime(func(*request) (any, error) {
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
