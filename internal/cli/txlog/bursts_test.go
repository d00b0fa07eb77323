package txlog

import (
	"os/exec"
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
	if err := l.finish(nil); err != nil || !strings.HasSuffix(out.String(), "0x6 by=unknown session=0x1 created 1 znode under /a/b\n") {
		t.Errorf("got %v, and:\n%s", err, out.String())
	}
}

func listBursts(t *testing.T, filter Filter, entries ...Entry) string {
	t.Helper()
	var out strings.Builder
	l := newLister(Listing{Filter: filter, Bursts: true, Restore: []string{"restore"}, Out: &out})
	for _, e := range entries {
		if err := l.addToBursts(e); err != nil {
			t.Fatal(err)
		}
	}
	if err := l.finish(nil); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestNoUndoIsOfferedThatWouldFailOrResetEverything(t *testing.T) {
	for name, c := range map[string]struct {
		changes []Change
		undo    string
	}{
		"a delete":           {[]Change{{Type: "delete", Path: "/a"}}, "--to-zxid 0x8 --path /a\n"},
		"a replacement":      {[]Change{{Type: "delete", Path: "/a"}, {Type: "create", Path: "/a"}}, "--path /a\n"},
		"a set":              {[]Change{{Type: "setData", Path: "/a"}}, "--path /a --overwrite\n    note: that also resets"},
		"a set of the root":  {[]Change{{Type: "setACL", Path: "/"}}, ""},
		"a quota":            {[]Change{{Type: "delete", Path: "/zookeeper/quota/a"}}, ""},
		"a passing znode":    {[]Change{{Type: "create", Path: "/a"}, {Type: "delete", Path: "/a"}}, ""},
		"a set of a new one": {[]Change{{Type: "create", Path: "/a"}, {Type: "setData", Path: "/a"}}, ""},
	} {
		got := listBursts(t, Filter{Types: []string{"delete", "setData", "setACL"}}, Entry{Zxid: 9, Type: "multi", Changes: c.changes})
		if got == "" || strings.Contains(got, "undo") != (c.undo != "") || !strings.Contains(got, c.undo) {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestUndoSurvivesAnInteractiveShell(t *testing.T) {
	words := []string{"/a!!b", "/it's!$", "!", "/a b;$(c)`d`", "/\u202e'!x", "/{a,b}*"}
	bash := exec.CommandContext(t.Context(), "bash", "--norc")
	bash.Env = []string{"LC_ALL=C.UTF-8"}
	bash.Stdin = strings.NewReader("set -o history -H\ntrue earlier\nprintf '%s\\n' " + shellLine(words) + "\n")
	if got, err := bash.Output(); err != nil || string(got) != strings.Join(words, "\n")+"\n" {
		t.Errorf("bash read %s as %q, %v", shellLine(words), got, err)
	}
}
