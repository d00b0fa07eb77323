package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestDiffListsWhatAMistakeChanged(t *testing.T) {
	m := newMistakenDelete(t)
	unchanged := m.freeze(".")
	const want = `deleted /app/a zxid=0x7 address=127.0.0.1
deleted /app/b zxid=0x8 address=127.0.0.1
created /app/later zxid=0x9 address=127.0.0.1
deleted /app/lock zxid=0xa address=127.0.0.1
`
	for _, from := range []string{"0x6", " 0X6 ", m.lastGood.Format(time.RFC3339Nano), fmt.Sprint("@", m.lastGood.UnixMilli())} {
		if stdout, stderr := m.exits(0, "diff", "--from", from); stdout != want || !strings.Contains(stderr, "1 created, 3 deleted, 0 changed") {
			t.Errorf("from %s:\n%s%s", from, stdout, stderr)
		}
	}
	if stdout, _ := m.exits(0, "diff", "--from=0x6", "--to=0x7", "--path=/app/a/", "--no-authors"); stdout != "deleted /app/a\n" {
		t.Errorf("for one path: %q", stdout)
	}
	for flags, says := range map[string]string{
		"--to=0x7":                    `"from" not set`,
		"--from=1773500966":           "if it is decimal, or @1773500966 if it is a Unix time",
		"--from=yesterday":            "no zxid, such as 0x10000002a, and no time",
		"--from=0x8 --to=0x7":         "swap its two ends",
		"--from=0x6 --to=0x99":        "ends at 0xa, before 0x99; the nearest is zxid 0xa (",
		"--from=2001-01-01T00:00:00Z": "the nearest is zxid 0x",
		"--from=2999-01-01T00:00:00Z": "is in the future; check its date and zone",
		"--from=0x6 --path=/ap":       `there is no "/ap" at 0x6 or at 0xa`,
	} {
		wantText(t, m.fails(append([]string{"diff"}, strings.Fields(flags)...)...), says)
	}
	unchanged()
}

func TestLogSaysWhenItsRangeMayCutABurst(t *testing.T) {
	m := newMistakenDelete(t)
	const note = "note: it may have begun before"
	bursts := func(flags ...string) string {
		return m.succeeds(append([]string{"log", "--bursts", "--type=delete"}, flags...)...)
	}
	wantText(t, bursts("--from-zxid=0x8"), "--to-zxid 0x7", note)
	wantText(t, bursts("--from-zxid=0x8", "--json"), `"mayBeCut":true`)
	wantText(t, bursts("--from-time", m.lastGood.Format(time.RFC3339Nano)), note)
	wantNoText(t, bursts()+bursts("--from-time=1h ago"), note)
}

func TestDiffShowsValuesOnlyOnRequestAndAsText(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	server := s.serve()
	w := server.writer()
	from := fmt.Sprintf("%#x", w.must(persistent("/binary", "\xff"), persistent("/conf", "a=1\nb=2\nc=3"), persistent("/same", "x")).Zxid)
	w.must(update("/binary", "\xfe"), update("/conf", "a=1\nb=\x1b[2J\nc=3"), update("/same", "x"), persistent("/two words", "deleted /forged"),
		proto.Request{Op: proto.OpSetACL, Path: "/conf", ACL: []acl.Entry{acl.Anyone(acl.Read)}})
	server.stop(syscall.SIGTERM, 0)
	wantNoText(t, s.succeeds("diff", "--from", from)+s.succeeds("diff", "--from", from, "--json"), "b=2", "forged", "anyone", `"data":`)
	stdout, _ := s.exits(0, "diff", "--from", from, "--data", "--no-authors")
	if diff := cmp.Diff(`changed /binary (data)
    The data is not text; --json has it in base64.
changed /conf (data, acl)
    before: mode=persistent acl=world:anyone:rwcda
    after:  mode=persistent acl=world:anyone:r
    @@ -1,3 +1,3 @@
     a=1
    -b=2
    +"b=\x1b[2J"
     c=3
created "/two words"
    after:  mode=persistent acl=world:anyone:rwcda
    @@ -0,0 +1 @@
    +deleted /forged
`, stdout); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestLogSumsUpBurstsAndItsCommandUndoesOne(t *testing.T) {
	t.Parallel()
	for name, bucketURL := range map[string]string{"bucket": "bucket.url=file://%s\n", "no bucket": "#%s\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShell(t)
			s.mkdir("bucket")
			s.write("my zoo.cfg", fmt.Sprintf("dataDir=data\nclientPortAddress=127.0.0.1\nclientPort=0\n"+bucketURL, s.path("bucket")))
			server := s.serve("my zoo.cfg")
			w, other := server.writer(), server.writer()
			w.must(persistent("/app", ""), persistent("/app/it's", ""), persistent("/app/it's/a", "1"), persistent("/app/it's/b", "2"), persistent("/other", ""))
			whole := w.contents("/app")
			w.must(deletion("/app/it's/a"))
			other.must(update("/other", "x"), creation("/other/lock", "", proto.Ephemeral), proto.Request{Op: proto.OpCloseSession})
			w.must(proto.Request{Op: proto.OpRemoveRecursive, Path: "/app/it's", Limit: 9}, deletion("/other"))
			s.awaitText("delete /other\n", "log", "my zoo.cfg")

			text := s.succeeds("log", "my zoo.cfg", "--bursts")
			wantText(t, text, w.session()+" created 4 znodes under /app, until ", w.session()+" deleted 3 znodes under /app/it's, until ",
				w.session()+" deleted 1 znode under /other\n", other.session()+" ran setData 1 time under /other\n", "--path /other --overwrite\n",
				other.session()+" ended with 1 ephemeral under /other/lock\n", "undo: paddock restore --config 'my zoo.cfg' ", `--path "/app/it's"`)
			var burst struct {
				Count int
				Undo  []string
			}
			stdout, _ := s.exits(0, "log", "my zoo.cfg", "--bursts", "--json", "--type=delete", "--path=/app")
			if must(t, json.Unmarshal([]byte(stdout), &burst)); burst.Count != 3 {
				t.Fatalf("got %s", stdout)
			}
			s.succeeds(append(burst.Undo[1:], "--yes", "--server", server.addr())...)
			w.wantContents("/app", whole)
		})
	}
}
