package txlog

import (
	"strings"
	"testing"
	"time"
)

func TestAPauseEndsABurstAndEndedOnesAreNotKept(t *testing.T) {
	var out strings.Builder
	l, at := newLister(Listing{Bursts: true, Out: &out}), time.Unix(0, 0)
	for i, pause := range []time.Duration{0, burstPause, burstPause, burstPause + time.Millisecond, 0, time.Hour} {
		at = at.Add(pause)
		if err := l.addToBursts(Entry{Zxid: ID(i + 1), Time: at, Session: 1, Changes: []Change{{Type: "create", Path: "/a/b"}}}); err != nil {
			t.Fatal(err)
		}
	}
	if got := out.String(); strings.Count(got, "\n") != 2 || !strings.Contains(got, "3 znodes under /a/b, until 0x3 (4s)") || !strings.Contains(got, "2 znodes") {
		t.Errorf("before the end of the log, it has printed:\n%s", got)
	}
	if err := l.finish(nil); err != nil || !strings.HasSuffix(out.String(), "0x6 session=0x1 created 1 znode under /a/b\n") {
		t.Errorf("got %v, and:\n%s", err, out.String())
	}
}
