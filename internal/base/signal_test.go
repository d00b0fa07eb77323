package base

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestSignalsThatNobodyTookCountAsOne(t *testing.T) {
	s := NewSignal()
	s.Send()
	s.Send()
	if len(s) != 1 {
		t.Fatalf("%d signals wait", len(s))
	}
}

func TestAfterEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		began := time.Now()
		if err := Sleep(ctx, 2*time.Second); err != nil || time.Since(began) != 2*time.Second {
			t.Fatalf("got %v after %s", err, time.Since(began))
		}
		if err := Sleep(ctx, 2*time.Second); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != 3*time.Second {
			t.Fatalf("got %v after %s", err, time.Since(began))
		}
	})
}
