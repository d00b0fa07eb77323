package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var (
	logTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)
	logZxid = regexp.MustCompile(`(?m)^\S+ (0x\w+) `)
)

func zxidsIn(listing string) string {
	var zxids []string
	for _, match := range logZxid.FindAllStringSubmatch(listing, -1) {
		zxids = append(zxids, match[1])
	}
	return strings.Join(zxids, " ")
}

func TestLogFiltersAlikeInBucketAndDirectory(t *testing.T) {
	m := newMistakenDelete(t)
	unchanged := m.freeze(".")
	for _, source := range []string{"--timeline=1", "--data-dir=paddock-data"} {
		for flags, want := range map[string]string{
			"":                                     "0x2 0x3 0x4 0x5 0x6 0x7 0x8 0x9 0xa",
			"--path=/app/a":                        "0x4 0x7",
			"--path=/app/l":                        "",
			"--path=/app/lock/":                    "0x6 0xa",
			"--path=/ --type=delete,createSession": "0x7 0x8 0xa",
			"--session=0x1":                        "",
			"--to-zxid=0x3 --session=" + m.session: "0x2 0x3",
			"--from-zxid=0x7 --to-zxid=0x8":        "0x7 0x8",
			fmt.Sprint("--to-time=", m.lastGood.UnixMilli()):                           "0x2 0x3 0x4 0x5 0x6",
			"--from-time=" + m.lastGood.Add(time.Millisecond).Format(time.RFC3339Nano): "0x7 0x8 0x9 0xa",
		} {
			if got := zxidsIn(m.succeeds(append([]string{"log", source}, strings.Fields(flags)...)...)); got != want {
				t.Errorf("%s %s lists %q, want %q", source, flags, got, want)
			}
		}
	}
	for _, flag := range []string{"--data-dir=paddock-data/version-2", "-Dbucket.url="} {
		wantText(t, m.succeeds("log", flag), "delete /app/a")
	}
	for flags, says := range map[string]string{
		"--type=rm":                 "choose from check, closeSession, create,",
		"--from-zxid=5 --to-zxid=4": "ends before it starts",
		"--data-dir=absent":         "no such file",
		"--data-dir=.":              "holds no log",
		"--timeline=3":              "has no timeline 3",
	} {
		wantText(t, m.fails(append([]string{"log"}, strings.Fields(flags)...)...), says)
	}
	unchanged()

	m.succeeds("restore", "--to-zxid=6", "--yes")
	m.serves(beforeMishap)
	wantText(t, m.succeeds("log"), "0x7 timeline=1 ", " timeline=3 ")
}

// Programs read the JSON, so no field may go or change its type.
func TestLogFormatsBesideARunningServer(t *testing.T) {
	l := newLiveServer(t)
	hostile := acl.Entry{Perms: acl.Read | acl.Admin, Scheme: "digest", ID: "\x1b[2J\n:hash"}
	l.ann.must(creation("/a b", "one\n", proto.Persistent, acl.Anyone(acl.All), hostile),
		proto.Request{Op: proto.OpMulti, Parts: []proto.Request{update("/a b", "two"), creation("/e", "", proto.Ephemeral)}})
	if _, err := l.ann.DoAll([]proto.Request{deletion("/absent"), {Op: proto.OpMulti, Parts: []proto.Request{deletion("/e"), deletion("/e")}}}); err != nil {
		t.Fatal(err)
	}
	l.ann.must(proto.Request{Op: proto.OpCloseSession})
	l.awaitText("closeSession", "log")

	const author = `"author":{"role":"client","address":"127.0.0.1","users":["digest:ann"]}`
	for flags, want := range map[string]string{
		"--timeline=1": `T 0x2 timeline=1 session=S createSession timeoutMs=60000
T 0x3 timeline=1 address=127.0.0.1 user=digest:ann session=S create "/a b" bytes=4
T 0x4 timeline=1 address=127.0.0.1 user=digest:ann session=S multi: setData "/a b" version=1 bytes=3
T 0x4 timeline=1 address=127.0.0.1 user=digest:ann session=S multi: create /e mode=ephemeral bytes=0
T 0x5 timeline=1 address=127.0.0.1 user=digest:ann session=S error NoNode
T 0x6 timeline=1 address=127.0.0.1 user=digest:ann session=S error NoNode
T 0x7 timeline=1 address=127.0.0.1 user=digest:ann session=S closeSession: delete /e
`,
		"--data-dir=paddock-data --data --from-zxid=3 --to-zxid=3": `T 0x3 address=127.0.0.1 user=digest:ann session=S create "/a b" bytes=4 acl=world:anyone:rwcda acl="digest:\x1b[2J\n:hash:ra" data="one\n"
`,
		"--json --data --from-zxid=4 --to-zxid=5": `{"timeline":1,"zxid":"0x4","time":"T","session":"S",` + author + `,"cxid":2,"type":"multi","changes":[` +
			`{"type":"setData","path":"/a b","version":1,"dataLength":3,"data":"dHdv"},` +
			`{"type":"create","path":"/e","mode":"ephemeral","dataLength":0,"data":"","acl":[{"scheme":"world","id":"anyone","perms":"rwcda"}]}]}
{"timeline":1,"zxid":"0x5","time":"T","session":"S",` + author + `,"cxid":3,"type":"error","error":"NoNode","changes":[]}
`,
	} {
		got := l.succeeds(append([]string{"log"}, strings.Fields(flags)...)...)
		if diff := cmp.Diff(want, strings.ReplaceAll(logTime.ReplaceAllString(got, "T"), l.ann.session(), "S")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", flags, diff)
		}
	}
}

func TestLogsJSONSteersNoTerminal(t *testing.T) {
	l := newLiveServer(t)
	l.ann.must(creation("/\u202e", "", proto.Persistent, acl.Entry{Perms: acl.All, Scheme: "digest", ID: "\u009b2J:hash"}))
	l.awaitText("create ", "log")
	wantText(t, l.succeeds("log", "--json", "--data"), `"path":"/\u202e"`, `"id":"\u009b2J:hash"`)
}

func TestLogTakesNoWriteInProgressForDamage(t *testing.T) {
	l := newLiveServer(t)
	l.ann.must(persistent("/busy", ""))
	writes := make([]proto.Request, 100)
	for i := range writes {
		writes[i] = update("/busy", strings.Repeat("x", 30_000))
	}
	for range 3 {
		listing := l.start("log", "--data-dir=paddock-data")
		l.ann.must(writes...)
		listing.wantExit(0)
		for i, zxid := range strings.Fields(zxidsIn(listing.stdout())) {
			if zxid != fmt.Sprintf("%#x", i+2) {
				t.Fatalf("line %d has %s", i, zxid)
			}
		}
		if listing.stdout() == "" || listing.stderr() != "" {
			t.Errorf("it listed %d bytes, and said %q", len(listing.stdout()), listing.stderr())
		}
	}
}

func TestLogGoesOnPastDamageAndSaysSo(t *testing.T) {
	m := newMistakenDelete(t)
	logs, err := filepath.Glob(m.path("paddock-data/version-2/log.*"))
	if err != nil || len(logs) != 1 {
		t.Fatalf("got %q, %v", logs, err)
	}
	log, err := os.ReadFile(logs[0])
	if err != nil {
		t.Fatal(err)
	}
	m.write("log.2", string(bytes.Replace(log, []byte("two"), []byte("tw0"), 1)))
	listing, said := m.exits(1, "log", "--data-dir=.")
	if got := zxidsIn(listing); got != "0x2 0x3 0x4 0x6 0x7 0x8 0x9 0xa" {
		t.Errorf("listed %s", got)
	}
	wantText(t, said, "log.2: bytes ", "after=0x4 until=0x5", "lacks transactions that are damaged")

	torn, _, _ := strings.Cut(string(log), "three")
	m.write("log.2", torn)
	if got := zxidsIn(m.succeeds("log", "--data-dir=.")); !strings.HasSuffix(got, "0x7 0x8") {
		t.Errorf("a log with a torn end lists %s", got)
	}
}
