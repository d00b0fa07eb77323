package torture

import (
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// A torture run is only as good as its checks, so each must notice its broken promise.

func wantError(t *testing.T, name string, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want %q", name, err, text)
	}
}

var (
	changed = client.Event{Type: proto.NodeDataChanged, Path: "/f"}
	created = client.Event{Type: proto.NodeCreated, Path: "/f/101"}
	deleted = client.Event{Type: proto.NodeDeleted, Path: "/f/1"}
)

func TestOneShotWatchFiresOnceAndBeforeItsChangeShows(t *testing.T) {
	for name, c := range map[string]struct {
		isSet   bool
		events  []client.Event
		version int32
		want    string
	}{
		"no change":     {true, nil, 5, ""},
		"a change":      {true, []client.Event{changed}, 7, ""},
		"no event":      {true, nil, 6, "missed"},
		"a false alarm": {true, []client.Event{changed}, 5, "nothing explains"},
		"two events":    {true, []client.Event{changed, changed}, 7, "nothing explains"},
		"another event": {true, []client.Event{created}, 6, "nothing explains"},
		"no watch":      {false, []client.Event{changed}, 6, "nothing explains"},
	} {
		w := oneShot{path: "/f", want: proto.NodeDataChanged, isSet: c.isSet, version: 5}
		wantError(t, name, w.observe(c.events, c.version), c.want)
	}
}

func TestRecursiveWatchGivesEveryEventInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		events []client.Event
		want   string
	}{
		"all":              {[]client.Event{changed, created, deleted}, ""},
		"one is missing":   {[]client.Event{changed, deleted}, "missing or out of order"},
		"two are swapped":  {[]client.Event{created, changed, deleted}, "missing or out of order"},
		"one comes twice":  {[]client.Event{changed, created, deleted, deleted}, "missing or out of order"},
		"the last is late": {[]client.Event{changed, created}, "before its events"},
		"all are late":     {nil, "before its events"},
	} {
		w := subscriber{folder: "/f", version: 100}
		wantError(t, name, w.observe(c.events, 101), c.want)
	}
}

func TestPipelineRunsInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		wrote, read int32
		value, want string
	}{
		"in order":                 {6, 6, "11", ""},
		"a write is lost":          {5, 5, "11", "lost"},
		"an old write comes first": {7, 7, "11", "landed late"},
		"a write is repeated":      {6, 7, "11", "out of order"},
		"the next write overtakes": {6, 6, "12", "out of order"},
		"the read comes first":     {6, 5, "10", "out of order"},
		"the read comes late":      {6, 7, "12", "out of order"},
	} {
		w := pipeliner{version: 5, answered: 10}
		write, read := client.Reply{Stat: proto.Stat{Version: c.wrote}}, client.Reply{Data: []byte(c.value), Stat: proto.Stat{Version: c.read}}
		wantError(t, name, w.observe(write, read), c.want)
	}
}

func TestUnansweredWritesHappenOnceAndInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		version     int32
		value, want string
	}{
		"none":             {5, "10", ""},
		"two of three":     {7, "12", ""},
		"one is repeated":  {8, "12", "repeated"},
		"one is left out":  {6, "12", "out of order"},
		"two are swapped":  {7, "11", "out of order"},
		"an answer undone": {4, "9", "lost"},
	} {
		w := pipeliner{version: 5, value: 10, answered: 10, sent: 13}
		wantError(t, name, w.resume(client.Reply{Data: []byte(c.value), Stat: proto.Stat{Version: c.version}}), c.want)
	}
}

func TestLockHasOneHolderAndEphemeralsLastAsLongAsTheirSessions(t *testing.T) {
	for text, turn := range map[string]turn{
		"":            {"a-05", true, "04", proto.OK},
		"vanished":    {"a-05", false, "04", proto.OK},
		"two holders": {"a-05", true, "04", proto.BadVersion},
		"out of turn": {"a-05", true, "06", proto.OK},
	} {
		wantError(t, "a turn", turn.check(), text)
	}
	_, err := (&contender{ticket: "a-05", closed: 0xb}).waitsIn([]string{"a-05", "b-04"})
	wantError(t, "a closed session's ticket", err, "outlived")
}

func TestHeldLockStaysWithItsSession(t *testing.T) {
	held := proto.Stat{Czxid: 5, EphemeralOwner: 0xa}
	for name, c := range map[string]struct {
		lock proto.Stat
		want string
	}{
		"kept":             {held, ""},
		"gone":             {proto.Stat{}, "lost its lock"},
		"made again":       {proto.Stat{Czxid: 9, EphemeralOwner: 0xa}, "lost its lock"},
		"taken by another": {proto.Stat{Czxid: 5, EphemeralOwner: 0xb}, "lost its lock"},
	} {
		wantError(t, name, (&holder{first: held}).observe(c.lock), c.want)
	}
}
