package status

import (
	"runtime/metrics"
	"testing"
)

func TestEnviDoesNotStopTheWorld(t *testing.T) {
	stops := func() (total uint64) {
		pauses := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
		metrics.Read(pauses)
		for _, count := range pauses[0].Value.Float64Histogram().Counts {
			total += count
		}
		return total
	}
	before := stops()
	if envi(); stops() != before {
		t.Error("it has stopped every goroutine")
	}
}
