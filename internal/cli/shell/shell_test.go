package shell

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/server"
)

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.text.Reset()
	return o.text.String()
}

type rig struct {
	*Shell
	t      *testing.T
	out    *output
	config server.Config
	server *server.Server
}

func newRig(t *testing.T) *rig { return newRigWith(t, nil) }

func newRigWith(t *testing.T, settings map[string]string) *rig {
	t.Parallel()
	port := strconv.Itoa(testkit.ReservePort(t))
	r := &rig{t: t, out: &output{}, config: server.Config{Settings: map[string]string{
		"dataDir": t.TempDir(), "clientPortAddress": "127.0.0.1", "clientPort": port, "extendedTypesEnabled": "true",
		"enforceQuota": "true", "DigestAuthenticationProvider.superDigest": superDigest,
		"minSessionTimeout": "600000", "maxSessionTimeout": "600000",
	}}}
	maps.Copy(r.config.Settings, settings)
	r.start()
	r.Shell = &Shell{Servers: client.Servers{Addrs: []string{"127.0.0.1:" + port}, MaxRequest: 0xfffff}, Timeout: testkit.Patience, SessionTimeout: testkit.Patience, Out: r.out, Err: r.out}
	t.Cleanup(r.Close)
	return r
}

func (r *rig) start() {
	s, err := server.Start(r.t.Context(), r.config)
	if err != nil {
		r.t.Fatal(err)
	}
	r.server = s
	r.t.Cleanup(func() { s.Close() })
}

// expect runs line, and wants a status, and text in what it prints or in its error.
func (r *rig) expect(line string, status int, text string) {
	r.t.Helper()
	err, gotStatus := r.runLine(r.t.Context(), line), 0
	got := r.out.take()
	if err != nil {
		f, _ := errors.AsType[failure](err)
		got, gotStatus = got+err.Error(), cmp.Or(f.status, 1)
	}
	if gotStatus != status || !strings.Contains(got, text) {
		r.t.Errorf("%s: status %d, %q; want %d, %q", line, gotStatus, got, status, text)
	}
}

func TestCommands(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		line   string
		status int
		text   string
	}{
		{`create /a {"k":"$v"}`, 0, "Created /a\n"},
		{`get /a/`, 0, `{"k":"$v"}` + "\n"},
		{`create /a`, statusConflict, "NodeExists"},
		{`create /b/c`, statusNoNode, "parent"},
		{`create -s /a/`, 0, "Created /a/0000000000"},
		{`create -e "/a/e f" 'x y'`, 0, "Created /a/e f"},
		{`create -c /a/c`, 0, "Created"},
		{`create -t 600000 /a/t`, 0, "Created"},
		{`create -e -c /x`, statusUsage, "exclude"},
		{`create /x "open`, statusUsage, "quote"},
		{`create /x two words here`, statusUsage, "quote"},
		{`create /x d world:anyone:rx`, statusUsage, "scheme:id:perms"},
		{`ls /a`, 0, "[0000000000, c, e f, t]\n"},
		{`get /a/c`, 0, "null\n"},
		{`getEphemerals`, 0, "[/a/e f]"},
		{`getAllChildrenNumber /a`, 0, "4\n"},
		{`set /a -s -- -1`, 0, "dataVersion = 1\n"},
		{`set -v 0 /a x`, statusConflict, "BadVersion"},
		{`get -b /a`, 0, "LTE=\n"},
		{`du /a -n 1`, 0, "404 B  5       /a\n97 B   1       /a/e f\n"},
		{`set /a/c <b>&amp;</b>`, 0, ""},
		{`export /a/c`, 0, `"text": "<b>&amp;</b>"`},
		{`set /a/c ""`, 0, ""},
		{`export /a`, 0, "Ephemeral znodes left out: 1"},
		{`get -w /a`, 0, "-1"},
		{`set /a y`, 0, "NodeDataChanged /a\n"},
		{`get /a true`, 0, "y"},
		{`set /a true`, 0, "NodeDataChanged /a\n"},
		{`stat /a watch`, 0, "cZxid"},
		{`set /a y`, 0, "NodeDataChanged /a\n"},
		{`create /a/😀`, 1, "emoji"},
		{`addWatch /a`, 0, ""},
		{`delete /a/t`, 0, "NodeDeleted /a/t\n"},
		{`removewatches /a -r`, 0, ""},
		{`removewatches /a`, 1, "NoWatcher"},
		{`removewatches /a -d -l`, 1, "NoWatcher"},
		{`removewatches /a -d -c`, statusUsage, "one kind"},
		{`setquota -N 4 /a`, 0, ""},
		{`setquota -n 9 /a/c`, statusConflict, "do not nest"},
		{`setquota -b 70 /a`, 0, ""},
		{`listquota /a`, 0, "count=-1,bytes=70=;byteHardLimit=-1;countHardLimit=4\nOutput stat for /a count=4,bytes=4"},
		{`create /a/over`, 1, "QuotaExceeded"},
		{`delquota -N /a`, 0, ""},
		{`create /a/over`, 0, "Created"},
		{`delquota /a`, 0, ""},
		{`ls /zookeeper/quota`, 0, "[]"},
		{`addauth digest ann:secret`, 0, ""},
		{`whoami`, 0, "digest: ann"},
		{`setAcl -R /a auth::cdrwa`, 0, ""},
		{`getAcl /a/c`, 0, "'digest,'ann:"},
		{`connect ` + r.Addrs[0], 0, ""},
		{`tree`, statusDenied, "├── a\n└── zookeeper\n"},
		{`deleteall /a`, statusDenied, "NoAuth"},
		{`addauth unknown x`, statusDenied, "AuthFailed"},
		{`addauth digest ann:secret`, 0, ""},
		{`delete /a`, statusConflict, "deleteall"},
		{`deleteall /`, statusUsage, "cannot"},
		{`deleteall /a -b 2`, 0, ""},
		{`stat /a`, statusNoNode, "NoNode"},
		{`redo 0`, 0, "Created /a"},
		{`reconfig -remove 4`, 1, "reconfigEnabled"},
		{`close`, 0, ""},
		{`removewatches /a -l`, 0, ""},
		{`exit`, 1, errQuit.Error()},
		{`rmr /a`, statusNoCommand, "help"},
	} {
		r.expect(step.line, step.status, step.text)
	}
	if kept := strings.Join(r.history.lines, "\n"); strings.Contains(kept, "secret") {
		t.Errorf("the history has a password:\n%s", kept)
	}
}

func TestChrootHoldsEveryCommand(t *testing.T) {
	r := newRig(t)
	r.expect("create /outside", 0, "")
	r.expect("connect "+r.Addrs[0]+"/jail/", 0, "")
	r.expect("ls /", statusNoNode, "/jail: no such znode")
	for _, step := range [][2]string{
		{"create /", "Created /\n"},
		{"create -s /", "Created /0000000000\n"},
		{"create /../zookeeper x", "Created /zookeeper\n"},
		{"create -e /mine", "Created /mine\n"},
		{"getEphemerals", "[/mine]"},
		{"ls -R", "/\n/0000000000\n/mine\n/zookeeper\n"},
		{"tree", "/\n├── 0000000000\n"},
		{"du /zookeeper", "65 B  1       /zookeeper\n"},
		{"export /", `"root": "/"`},
		{"export /", `"path": "/zookeeper"`},
		{"stat -w /mine", "cZxid"},
		{"delete /mine", "NodeDeleted /mine\n"},
		{"import " + sample, "imported: 5"},
		{"setquota -n 9 /app", ""},
		{"listquota /app", "Output stat for /app count=5"},
		{"deleteall /zookeeper", ""},
	} {
		r.expect(step[0], 0, step[1])
	}
	r.expect("deleteall /", statusUsage, "cannot")
	if extended, _ := r.complete(t.Context(), "ls /a"); extended != "ls /app/" {
		t.Errorf("completion gives %q", extended)
	}
	r.expect("connect "+r.Addrs[0], 0, "")
	r.expect("ls /", 0, "[jail, outside, zookeeper]")
	r.expect("ls /jail", 0, "[0000000000, app]")
	r.expect("listquota /jail/app", 0, "count=9")
}

func TestEmptyVariableInAPathDoesNotHitItsParent(t *testing.T) {
	r := newRig(t)
	r.expect("create /app kept", 0, "")
	for _, line := range []string{
		"deleteall /app/", "deleteall /app/x/..", "delete //app", "set /app/ x", "setAcl -R /app/ world:anyone:r",
		"import --overwrite " + sample + " /app/",
	} {
		r.expect(line, statusUsage, "if you mean /app, write that")
	}
	r.expect("get /app/", 0, "kept")
	r.isPrompting = true
	r.expect("deleteall /app/x/..", statusUsage, "if you mean")
	r.expect("deleteall /app/", 0, "")
	r.expect("ls /", 0, "[zookeeper]")
}

func TestPrintwatchesHidesEvents(t *testing.T) {
	r := newRig(t)
	r.expect("addWatch /", 0, "")
	r.expect("printwatches off", 0, "")
	if err := r.RunScript(t.Context(), strings.NewReader("create /a\nprintwatches\nprintwatches on\ndelete /a\nprintwatches")); err != nil {
		t.Fatal(err)
	}
	if got, want := r.out.take(), "Created /a\nprintwatches is off\nNodeDeleted /a\nprintwatches is on\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	r.expect("printwatches maybe", statusUsage, "on or off")
}

func TestScriptThatWaitsForInputCanBeInterrupted(t *testing.T) {
	silent, unused := io.Pipe()
	defer unused.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := new(Shell).RunScript(ctx, silent); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

const sample = "testdata/subtree-v2.json"

func TestSampleSurvivesImportAndExport(t *testing.T) {
	r := newRig(t)
	want, err := os.ReadFile(sample)
	if err != nil {
		t.Fatal(err)
	}
	r.expect("import "+sample, 0, "imported: 5")
	r.expect("export /app", 0, string(want))
	r.expect("get -n /app/binary", 0, "\xff\x00\x1b[2J")
	r.expect("tree /app", 0, "/app\n├── binary\n├── config\n│   └── empty\n└── config-old\n")
	r.expect("import "+sample, statusConflict, "nothing was changed")

	r.In = strings.NewReader("\ufeff" + strings.ReplaceAll(string(want), "\n", "\r\n"))
	r.expect("import --no-acl - /copy", 0, "imported: 5")
	r.expect("set /copy/binary changed", 0, "")
	r.expect("import --overwrite "+sample+" /copy", 0, "imported: 5")
	r.expect("export /copy", 0, strings.Replace(string(want), "/app", "/copy", 1))

	r.IsTerminal = true
	r.expect("get /app/binary", 0, `"\xff\x00\x1b[2J"`)
	r.expect("create /a\u202eb", 0, `Created "/a\u202eb"`)
	r.expect("ls /", 0, `"a\u202eb"`)
}

func TestExportRefusesHiddenDigests(t *testing.T) {
	r := newRig(t)
	sum := sha1.Sum([]byte("ann:secret"))
	r.expect("create /a x world:anyone:r,digest:ann:"+base64.StdEncoding.EncodeToString(sum[:])+":cdrwa", 0, "Created")
	r.expect("export /a", statusDenied, "--no-acl")
	r.expect("export --no-acl /a", 0, `"text": "x"`)
}

func TestBadImportChangesNothing(t *testing.T) {
	r := newRig(t)
	const start = `{"format":"paddock-subtree","version":1,"root":"/new","znodes":[{"path":"/"},`
	for text, why := range map[string]string{
		start:                                 "not what export writes",
		`{}`:                                  "lacks the format",
		start + `{"path":"/a/b"}]}`:           "before its parent",
		start + `{"path":"/../x"}]}`:          "no path",
		start + `{"path":"/a","data":"x"}]}`:  "unknown field",
		start + `{"path":"/a","acl":["r"]}]}`: "no ACL entry",
		start + "\n{\"path\":\"/a\",\"text\":\"gr\xf6\xdfe\"}]}": "line 2 is not UTF-8",
		start + "\n\n]}":                                      "line 3: invalid character",
		start + "\n{\"path\":7}]}":                            "line 2: znodes.path cannot be this number",
		start + `{"path":"/a","acl":[]}]}`:                    "empty acl",
		start + `{"path":"/a","sequence":-1}]}`:               "negative sequence",
		start + `{"path":"/"}]}`:                              "comes twice",
		`{"format":"paddock-subtree","version":3,"znodes":7}`: "later Paddock",
	} {
		r.In = strings.NewReader(text)
		r.expect("import -", statusUsage, why)
	}
	r.expect("ls /", 0, "[zookeeper]")
}

func TestSubtreeLargerThanABatch(t *testing.T) {
	r := newRig(t)
	text := []byte(`{"format":"paddock-subtree","version":1,"root":"/big","znodes":[{"path":"/"}`)
	for i := range client.MaxInFlight + 1 {
		text = fmt.Appendf(text, `,{"path":"/%d"}`, i)
	}
	r.In = strings.NewReader(string(text) + "]}")
	r.expect("import -", 0, "imported: 514")
	r.expect("du -d 0 /big", 0, " 514 ")
	r.expect("deleteall /big", 0, "")
	r.expect("ls /", 0, "[zookeeper]")
}

func TestLargestValueIsImported(t *testing.T) {
	r := newRig(t)
	largest := strings.Repeat("x", r.MaxRequest-len("/a")-20) // It fills a setData.
	r.In = strings.NewReader(`{"format":"paddock-subtree","version":1,"root":"/a","znodes":[{"path":"/","text":"` + largest + `"}]}`)
	r.expect("import -", 0, "imported: 1")
	r.expect("stat /a", 0, fmt.Sprint("dataLength = ", len(largest)))
}

func TestSessionIsResumedAfterARestart(t *testing.T) {
	r := newRig(t)
	r.expect("addauth digest ann:secret", 0, "")
	r.expect("create -e /mine kept auth::r", 0, "Created")
	r.server.Close()
	select {
	case <-r.link.Lost():
	case <-time.After(testkit.Patience):
		t.Fatal("the loss went unnoticed")
	}
	r.expect("get /mine", statusConnection, "no server gave a session")
	r.start()
	r.expect("get /mine", 0, "Watches must be set again.\nkept\n")
	r.expect("getEphemerals", 0, "[/mine]")
}

func TestWaitOutlastsAServerThatIsNotUpYet(t *testing.T) {
	r := newRig(t)
	r.server.Close()
	early, err := net.Listen("tcp", r.Addrs[0])
	if err != nil {
		t.Fatal(err)
	}
	r.Wait = testkit.Patience
	done := make(chan error)
	go func() { done <- r.runLine(t.Context(), "ls /") }()
	first, err := early.Accept()
	if err != nil {
		t.Fatal(err)
	}
	early.Close()
	first.Close()
	r.start()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestCompletion(t *testing.T) {
	r := newRig(t)
	r.expect("import "+sample, 0, "imported")
	for _, p := range []string{`/my app`, `/my app/x 1`, `/my app/x 2`, `/say "hi"`} {
		r.expect("create '"+p+"'", 0, "Created")
	}
	for typed, want := range map[string]string{
		`ls /m`: `ls "/my app/[]`, `ls "/my app/`: `ls "/my app/x []`, `ls "/my app/x `: `ls "/my app/x [x 1 x 2]`,
		`ls '/my app/x 1`: `ls '/my app/x 1'[]`, `ls "/my app"`: `ls "/my app/[]`, `ls /s`: `ls '/say "hi"'[]`, `ls "/s`: `ls "/s[say "hi"]`,
		`export "/my app" /a`: `export "/my app" /app/[]`, `set /app "see /a`: `set /app "see /a[]`, "help cre": "help create []",
		"cre": "create []", "get": "get[get getAcl getAllChildrenNumber getEphemerals]", "ls /a": "ls /app/[]",
		"ls /app/c": "ls /app/config[]", "ls /app/config": "ls /app/config[config config-old]", "get /app/b": "get /app/binary[]",
		"ls /no/x": "ls /no/x[]", "set /app d": "set /app d[]",
	} {
		if extended, choices := r.complete(t.Context(), typed); extended+fmt.Sprint(choices) != want {
			t.Errorf("%q gives %q and %q, want %q", typed, extended, choices, want)
		}
	}
}

func TestEveryExampleParses(t *testing.T) {
	for _, c := range commands() {
		flags, _ := c.prepare(&Shell{})
		words, err := split(strings.Replace(c.example, "-remove", "--remove", 1))
		if err := cmp.Or(err, flags.Parse(words)); err != nil || flags.NArg() < c.minArgs || flags.NArg() > c.maxArgs {
			t.Errorf("%s %s: %d arguments, %v", c.name, c.example, flags.NArg(), err)
		}
	}
}

func TestOverwriteNeverPutsASecretUnderAnOpenACL(t *testing.T) {
	r := newRig(t)
	const secret = `{"path":"/","text":"secret","acl":["digest:ann:%s:r"]}`
	hash := base64.StdEncoding.EncodeToString(new(sha1.Sum([]byte("ann:secret")))[:])
	r.expect("create /q public", 0, "")
	r.importZnodes("--overwrite -", fmt.Sprintf(secret, hash), statusDenied, "NoAuth") // The ACL came first.
	r.expect("addauth digest ann:secret", 0, "")
	r.expect("get /q", 0, "public")
	r.importZnodes("--overwrite -", fmt.Sprintf(secret, hash), 0, "imported")
	r.expect("get /q", 0, "secret")
	r.expect("getAcl /q", 0, ": r\n")
}

func TestEndOfWatchLeavesOtherWatches(t *testing.T) {
	r := newRig(t)
	r.expect("addWatch -m PERSISTENT /", 0, "")
	ctx, interrupt := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { _ = r.runLine(ctx, "watch /") })
	testkit.Await(t, "the watch", func() error {
		if !strings.Contains(r.out.take(), "Watching") {
			return errors.New("it has not begun")
		}
		return nil
	})
	interrupt()
	watching.Wait()
	r.expect("removewatches / -r", 1, "NoWatcher")
	r.expect("removewatches / -p", 0, "")
}
