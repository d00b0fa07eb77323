package preauth

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

type fakeConn struct {
	leave   func()
	evicted bool
}

func (v *fakeConn) Close() error {
	v.evicted = true
	go v.leave()
	return nil
}

func enter(l *Limiter) (v *fakeConn, waited time.Duration) {
	v, began := &fakeConn{}, time.Now()
	v.leave = l.Enter(v)
	return v, time.Since(began)
}

func TestOldestGivesWayOnceItsGraceIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter("a port", 2, slog.New(slog.DiscardHandler))
		first, _ := enter(l)
		time.Sleep(grace / 4)
		second, _ := enter(l)
		if _, waited := enter(l); waited != grace*3/4 || !first.evicted || second.evicted {
			t.Errorf("after %s, evicted: %t and %t; want the first alone, at the end of its grace", waited, first.evicted, second.evicted)
		}
	})
}

func TestOneThatLeavesFreesOneSlotAndIsNeverEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter("a port", 1, slog.New(slog.DiscardHandler))
		honest, _ := enter(l)
		time.AfterFunc(grace/2, honest.leave)
		mute, waited := enter(l)
		if waited != grace/2 {
			t.Errorf("waited %s for a slot that was free after %s", waited, grace/2)
		}
		honest.leave()
		if enter(l); honest.evicted || !mute.evicted {
			t.Errorf("evicted: %t and %t; want the second alone", honest.evicted, mute.evicted)
		}
	})
}
