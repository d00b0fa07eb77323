package port

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
)

func admitted(c *connectionThrottle, kind sessionKind, tries int) (n int) {
	for range tries {
		if _, ok := c.allow(kind); ok {
			n++
		}
	}
	return n
}

func TestConnectionsSpendTokensThatRefill(t *testing.T) {
	for _, c := range []struct {
		weighted         bool
		kind             sessionKind
		burst, perSecond int
	}{
		{false, globalSession, 10, 4},
		{false, localSession, 10, 4},
		{true, globalSession, 10, 4},
		{true, resumedSession, 15, 6},
		{true, localSession, 30, 12},
	} {
		synctest.Test(t, func(t *testing.T) {
			limit := newConnectionThrottle(config.ConnectionRate{
				Tokens: 10, FillCount: 2, FillTime: time.Second / 2, Weighted: c.weighted, GlobalWeight: 3, RenewWeight: 2, LocalWeight: 1,
			})
			for pause, want := range []int{c.burst, c.perSecond, 2 * c.perSecond, c.burst} {
				time.Sleep(time.Duration(pause) * time.Second)
				if got := admitted(limit, c.kind, 100); got != want {
					t.Errorf("%+v: %d got in after %d s, want %d", c, got, pause, want)
				}
			}
		})
	}
}

func TestConnectionsAreShedWhileTokensAreShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := newConnectionThrottle(config.ConnectionRate{
			Tokens: 1, FillCount: 1, FillTime: time.Hour, Sheds: true, FreezeTime: time.Second, DropIncrease: 0.5, DropDecrease: 0.25,
		})
		step := func(pause time.Duration, wantChance float64) {
			t.Helper()
			time.Sleep(pause)
			if limit.allow(globalSession); limit.dropProbability() != wantChance {
				t.Fatalf("the chance is %v, want %v", limit.dropProbability(), wantChance)
			}
		}
		step(0, 0)
		step(2*time.Second, 0.5)
		step(time.Second/2, 0.5)
		step(time.Second, 1)
		time.Sleep(time.Hour - 3500*time.Millisecond - time.Second/2)
		step(0, 1)
		time.Sleep(time.Second * 3 / 4) // The token is back, and the chance is frozen.
		if n := admitted(limit, globalSession, 100); n != 0 {
			t.Errorf("%d got in against a certain refusal", n)
		}
		for _, chance := range []float64{0.75, 0.5, 0.25, 0, 0} {
			step(2*time.Hour, chance)
		}
	})
}
