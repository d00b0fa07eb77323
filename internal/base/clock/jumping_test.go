//go:build torture

package clock

import (
	"testing"
	"time"
)

func TestJumpMovesTheTimeOfDayAndNoDuration(t *testing.T) {
	now := time.Now()
	for _, offset := range []time.Duration{-400 * 24 * time.Hour, time.Second} {
		moved := jump(now, offset)
		if wall, monotonic := moved.Round(0).Sub(now), moved.Sub(now); wall != offset || monotonic != 0 {
			t.Errorf("a jump of %v moved the time of day by %v, and the monotonic clock by %v", offset, wall, monotonic)
		}
	}
}
