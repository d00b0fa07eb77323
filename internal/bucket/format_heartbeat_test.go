package bucket

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestHeartbeatIsLiveForTwoIntervalsAndFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			beat          Heartbeat
			age, fallback time.Duration
			want          bool
		}{
			"just in time":         {Heartbeat{IntervalMs: 1000}, 7 * time.Second, 0, true},
			"late":                 {Heartbeat{IntervalMs: 1000}, 7*time.Second + 1, time.Hour, false},
			"sealed":               {Heartbeat{IntervalMs: 1000, Sealed: true}, 0, time.Hour, false},
			"only a fallback":      {Heartbeat{}, 7 * time.Second, time.Second, true},
			"no interval is known": {Heartbeat{}, 0, 0, false},
		} {
			c.beat.Written = time.Now().Add(-c.age)
			if got := c.beat.IsLive(c.fallback); got != c.want {
				t.Errorf("%s: IsLive = %t", name, got)
			}
		}
	})
}
