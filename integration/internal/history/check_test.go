package history

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

// The ensemble tests are only as good as the check, so it must notice each broken promise.
func TestCheck(t *testing.T) {
	op := func(session int, outcome outcome, ifVersion int32, value string, version int32) operation {
		return operation{session: session, outcome: outcome, ifVersion: ifVersion, state: state{value, version}}
	}
	first, lost := op(0, written, -1, "a", 1), op(1, unknown, -1, "b", 0)
	later := first
	later.zxid = 9
	for name, c := range map[string]struct {
		record []operation
		want   string
	}{
		"a stale read by another session": {[]operation{first, op(1, read, 0, "", 0)}, ""},
		"an unknown write never lands":    {[]operation{lost, first, op(2, synced, 0, "a", 1)}, ""},
		"an unknown write lands late":     {[]operation{lost, first, op(2, synced, 0, "b", 2)}, ""},
		"a versioned write loses":         {[]operation{first, op(1, refused, 0, "b", 0)}, ""},

		"an acknowledged write is lost":   {[]operation{first, op(2, synced, 0, "", 0)}, "not linearizable"},
		"a synced read is stale":          {[]operation{first, op(1, synced, 0, "", 0), op(2, synced, 0, "a", 1)}, "not linearizable"},
		"writes land out of order":        {[]operation{op(1, written, -1, "b", 2), first}, "not linearizable"},
		"two versioned writes win":        {[]operation{first, op(1, written, 0, "b", 2)}, "not linearizable"},
		"a versioned write loses wrongly": {[]operation{first, op(1, refused, 1, "b", 0)}, "not linearizable"},
		"a session misses its own write":  {[]operation{first, op(0, read, 0, "", 0)}, "back in time"},
		"a session's zxid falls":          {[]operation{later, op(0, read, 0, "a", 1)}, "zxid went back"},
		"a refused write is read":         {[]operation{op(0, refused, 5, "a", 0), op(1, read, 0, "a", 1)}, "no write explains"},
		"a dropped write is read":         {[]operation{lost, op(2, read, 0, "b", 1), first}, "two values"},
	} {
		for i := range c.record { // One after another.
			c.record[i].call, c.record[i].done = int64(2*i), int64(2*i+1)
		}
		err := check(c.record, time.Minute)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestCheckFailsWhenItTimesOut(t *testing.T) {
	record := []operation{{outcome: synced, state: state{"0", 100}, call: 1, done: 2}}
	for i := range 64 { // No order of these explains the version, and there are too many to try.
		record = append(record, operation{outcome: unknown, ifVersion: -1, state: state{value: strconv.Itoa(i)}})
	}
	if err := check(record, time.Millisecond); err == nil || !strings.Contains(err.Error(), "timed out") {
		t.Errorf("got %v", err)
	}
}
