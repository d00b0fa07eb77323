package storage

import (
	"bytes"
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/wal"
)

// fromArchive reads the history of withLogs for a learner at 11, and notes the join.
func fromArchive(joined *int) ReadBeginning {
	return func(join wal.Record, maxBytes int64, add func(wal.Record) error) (wal.Record, error) {
		for _, *joined = range []int{12, 13, 21, 22, 31, 32} {
			record := recordAt(at(*joined))
			if maxBytes -= int64(len(record)); maxBytes < 0 {
				return nil, ensemble.ErrLongDiff
			}
			if err := add(record); err != nil || bytes.Equal(record, join) {
				return recordAt(at(11)), err
			}
		}
		return nil, errors.New("it lacks the join")
	}
}

func TestAJoinedDiffTakesAllThatItCanFromTheLogsAndHasNoGap(t *testing.T) {
	const whole = "11: 12 13 21 22 31 32"
	for name, test := range map[string]struct {
		before, meanwhile func(*Writer) error
		applied, upTo     int
		want              string
		wantJoin          int
	}{
		"purged":                      {purged(11), nil, 31, 32, whole, 21},
		"the floor is logged":         {floorAt(13), nil, 31, 32, whole, 13},
		"the floor is not":            {floorAt(15), nil, 31, 32, whole, 21},
		"only the floor is applied":   {floorAt(22), nil, 22, 22, "11: 12 13 21 22", 22},
		"nothing applied is logged":   {floorAt(15), nil, 15, 15, "none: the logs have no transaction", 0},
		"the window holds the join":   {purged(11), nil, 31, 13, "11: 12 13", 21},
		"the window follows the join": {purged(11), nil, 31, 21, "11: 12 13 21", 21},
		"a log is damaged":            {damage, nil, 31, 32, whole, 31},
		"a log is lost":               {lose(21), nil, 31, 32, whole, 31},
		"an epoch's end is lost":      {loseEnd, nil, 31, 32, whole, 31},
		"purged while it is read":     {purged(11), purged(21), 31, 32, "cut: reading the logs", 21},
	} {
		t.Run(name, func(t *testing.T) {
			w, joined := withLogs(t), 0
			must(t, test.before(w))
			diff, err := w.FindJoinedDiff(t.Context(), at(11), at(test.applied), math.MaxInt64, fromArchive(&joined))
			if test.meanwhile != nil {
				must(t, test.meanwhile(w))
			}
			got := describe(diff, err, test.upTo, func() {})
			if got != test.want && (err == nil && test.meanwhile == nil || !strings.HasPrefix(got, test.want)) || joined != test.wantJoin {
				t.Errorf("got %q joined at %d, want %q joined at %d", got, joined, test.want, test.wantJoin)
			}
		})
	}
}

func TestBothPartsOfAJoinedDiffCountTowardsItsLimit(t *testing.T) {
	w, five := withLogs(t), int64(5*len(recordAt(1)))
	must(t, purged(11)(w))
	for maxBytes, want := range map[int64]error{five: nil, five - 1: ensemble.ErrLongDiff, 1: ensemble.ErrLongDiff} {
		if _, err := w.FindJoinedDiff(t.Context(), at(11), at(31), maxBytes, fromArchive(new(int))); !errors.Is(err, want) {
			t.Errorf("within %d bytes, got %v, want %v", maxBytes, err, want)
		}
	}
}

func TestAJoinedDiffThatIsNotReadInTimeIsGivenUp(t *testing.T) {
	w := withLogs(t)
	must(t, purged(11)(w))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	diff, err := w.FindJoinedDiff(ctx, at(11), at(31), math.MaxInt64, fromArchive(new(int)))
	if got := describe(diff, err, 32, func() {}); !strings.Contains(got, "given up") {
		t.Errorf("got %q", got)
	}
}
