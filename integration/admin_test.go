//go:build interop

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// adminSubject is a server with its admin port on.
type adminSubject struct {
	*rig.Server
	t *testing.T
}

func withAdminPort(t *testing.T, s *rig.Server) adminSubject {
	maps.Copy(s.Settings, rig.Settings{
		"admin.enableServer": "true", "admin.serverAddress": "127.0.0.1", "admin.serverPort": strconv.Itoa(testkit.ReservePort(t)),
		"DigestAuthenticationProvider.superDigest": digestID(superuser),
	})
	return adminSubject{s, t}
}

func (s adminSubject) request(method, path string, body []byte) (status int, answer []byte) {
	s.t.Helper()
	url := "http://127.0.0.1:" + s.Settings["admin.serverPort"] + "/commands" + path
	req, err := http.NewRequestWithContext(s.t.Context(), method, url, bytes.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header.Set("Authorization", "digest "+superuser)
	response, err := http.DefaultClient.Do(req)
	if err == nil {
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, answer
}

// populate leaves no list empty: it makes a digest, an ephemeral and a watch.
func (s adminSubject) populate(name string) {
	s.t.Helper()
	conn := s.Dial()
	requests := []proto.Request{{Op: proto.OpCreate, Path: "/" + name, Mode: proto.Ephemeral, ACL: []acl.Entry{acl.Anyone(acl.All)}}}
	requests = append(requests, slices.Repeat([]proto.Request{{Op: proto.OpSetData, Path: "/" + name, Version: -1}}, 128)...)
	for _, req := range append(requests, proto.Request{Op: proto.OpGetData, Path: "/" + name, Watch: true}) {
		if reply, err := conn.Do(req); err != nil || reply.Code != proto.OK {
			s.t.Fatalf("%v: %v, %v", req.Op, reply.Code, err)
		}
	}
}

// startInEachMode returns a standalone server, a leader and a follower of one kind.
func startInEachMode(t *testing.T, kind rig.Kind) map[string]adminSubject {
	quick := rig.Settings{"forceSync": "no", "preAllocSize": "64", "maxSessionTimeout": "600000"}
	alone := withAdminPort(t, map[rig.Kind]func(testing.TB, rig.Settings) *rig.Server{rig.Apache: rig.NewApache, rig.Paddock: rig.NewPaddock}[kind](t, quick))
	alone.Launch()
	e := rig.NewEnsemble(t, kind, 2, quick)
	voters := slices.Clone(e.Members)
	for _, m := range voters {
		withAdminPort(t, m.Server)
	}
	e.AddObserver(rig.Paddock)
	leader := e.Start(e.Members...)
	alone.AwaitServing()
	subjects := map[string]adminSubject{"standalone": alone, "leader": {leader.Server, t}, "follower": {e.Except(leader)[0].Server, t}}
	for mode, s := range subjects {
		s.populate(mode)
	}
	return subjects
}

var wordBlanks = []struct {
	pattern *regexp.Regexp
	blank   string
}{
	{regexp.MustCompile(`\d\.\d\.\d-.*, built on \d{4}-\d\d-\d\d \d\d:\d\d UTC`), "VERSION"},
	{regexp.MustCompile(`\w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4}`), "DATE"},
	{regexp.MustCompile(`(?m)=/.*/version-2$`), "=DIRECTORY"},
	{regexp.MustCompile(`(?m)^[0-9a-f]+:`), "ZXID:"},
	{regexp.MustCompile(`(?m)^version=[0-9a-f]+`), "version=ZXID"},
	{regexp.MustCompile(`(?m)^\t/(standalone|leader|follower)$`), "\tPATH"},
	{regexp.MustCompile(`(?m)^ .*lop=(PING|SESS).*\n`), ""}, // The connections that keep Apache awake.
	{regexp.MustCompile(`0x[0-9a-f]+`), "HEX"},
	{regexp.MustCompile(`-?\d+(\.\d+)?`), "N"},
}

// wordShape returns the kinds of line in an answer, in the order of their first use.
func (s adminSubject) wordShape(word string) (shape []string) {
	s.t.Helper()
	answer, err := client.FourLetterWord(s.Addr, word)
	if err != nil {
		s.t.Fatal(err)
	}
	if word == "envi" {
		answer = regexp.MustCompile(`=.*|go\.version=.*\n`).ReplaceAllString(answer, "")
	}
	for _, b := range wordBlanks {
		answer = b.pattern.ReplaceAllString(answer, b.blank)
	}
	for line := range strings.Lines(answer) {
		if !slices.Contains(shape, line) {
			shape = append(shape, line)
		}
	}
	if word == "cons" { // They come in any order.
		slices.Sort(shape)
	}
	return shape
}

// commandShape maps each place in a command's answer to the type of what is there.
func (s adminSubject) commandShape(command string) map[string]string {
	s.t.Helper()
	status, answer := s.request(http.MethodGet, "/"+command, nil)
	var top map[string]any
	if err := json.Unmarshal(answer, &top); err != nil {
		s.t.Fatalf("%s: %v in %s", command, err, answer)
	}
	shape := map[string]string{}
	noteTypes(shape, "", top)
	shape["status"], shape[".command"], shape[".error"] = strconv.Itoa(status), fmt.Sprint(top["command"]), fmt.Sprint(top["error"])
	return shape
}

var idOrPath = regexp.MustCompile(`^(\d+|/.*)$`)

func noteTypes(shape map[string]string, at string, value any) {
	shape[at] = fmt.Sprintf("%T", value)
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			noteTypes(shape, at+"."+idOrPath.ReplaceAllString(key, "*"), inner)
		}
	case []any:
		for _, inner := range value {
			noteTypes(shape, at+"[]", inner)
		}
	}
}

func (s adminSubject) commandNames() (names []string) {
	_, index := s.request(http.MethodGet, "", nil)
	for _, link := range regexp.MustCompile(`<a href="/commands/(\w+)">\w+</a>\n<br/>\n`).FindAllSubmatch(index, -1) {
		names = append(names, string(link[1]))
	}
	return names
}

// allowForDifferences removes from two shapes what docs/monitoring.md says may differ.
func allowForDifferences(command, mode string, apache, paddock map[string]string) {
	switch command {
	case "environment":
		delete(paddock, ".go.version")
	case "initial_configuration":
		if mode != "standalone" { // Apache's is null.
			apache[".initial_configuration"] = "string"
		}
	case "monitor", "system_properties": // Each side has keys of its own.
		needed := regexp.MustCompile(`^\.(server_state|version|znode_count|avg_latency|synced_followers|os\.name|zookeeper\.admin\.serverPort)$`)
		maps.DeleteFunc(apache, func(key, _ string) bool { return paddock[key] == "" && !needed.MatchString(key) })
		maps.DeleteFunc(paddock, func(key, _ string) bool { return apache[key] == "" })
	}
}

func TestWordsAndCommandsHaveApachesShapes(t *testing.T) {
	t.Parallel()
	apaches, paddocks := startInEachMode(t, rig.Apache), startInEachMode(t, rig.Paddock)
	// The resets come last. The test of the metrics compares mntr.
	words := append(strings.Fields("ruok isro srvr stat conf envi cons dump dirs hash wchs wchc wchp gtmk"), "stmk\x00\x00\x00\x00\x00\x00\x01\x32")
	for mode, apache := range apaches {
		paddock := paddocks[mode]
		compareWords := func(words ...string) {
			for _, word := range words {
				if diff := cmp.Diff(apache.wordShape(word), paddock.wordShape(word)); diff != "" {
					t.Errorf("%q on a %s (-Apache +Paddock):\n%s", word, mode, diff)
				}
			}
		}
		compareWords(words...)

		// These two carry a snapshot in place of JSON, and Apache 3.8.0 lacks them.
		names := slices.DeleteFunc(apache.commandNames(), func(name string) bool { return name == "restore" || name == "snapshot" })
		if want := slices.Sorted(slices.Values(append(slices.Clone(names), "close_session", "drain", "rebalance", "restore", "snapshot", "top", "transfer_leader", "undrain"))); !slices.Equal(paddock.commandNames(), want) {
			t.Errorf("the index has %q, want %q", paddock.commandNames(), want)
		}
		others := strings.Fields("config env icfg lsnp lead obsr orst sysp stmk?traceMask=306 stmk?traceMask=x unknown")
		for _, command := range slices.Concat(names, others, strings.Fields("conf cons crst envi gtmk isro mntr srst srvr stat wchc wchp wchs")) {
			theirs, ours := apache.commandShape(command), paddock.commandShape(command)
			allowForDifferences(theirs[".command"], mode, theirs, ours)
			if diff := cmp.Diff(theirs, ours); diff != "" {
				t.Errorf("%s on a %s (-Apache +Paddock):\n%s", command, mode, diff)
			}
		}
		compareWords("crst", "srst")
	}
}

func TestRestoreOfApachesSnapshotIsAForkInMinIOAndIsRefusedBesideApache(t *testing.T) {
	e := rig.NewEnsemble(t, rig.Paddock, 3, rig.Settings{"bucket.heartbeat": "100ms"})
	newSharedBucket(t, e.Members...)
	member, apache := withAdminPort(t, e.Members[1].Server), e.Members[0]
	member.Settings["admin.rateLimiterIntervalInMS"] = "0"
	e.Start(e.Members[1:]...)
	conn := member.Dial()
	create := func(path string) {
		if reply, err := conn.Do(proto.Request{Op: proto.OpCreate, Path: path, ACL: []acl.Entry{acl.Anyone(acl.All)}}); err != nil || reply.Code != proto.OK {
			t.Fatal(reply.Code, err)
		}
	}
	create("/kept")
	apache.Kind = rig.Apache
	e.Start(apache)
	files := apache.Files("snapshot.*")
	snapshot, err := os.ReadFile(slices.MaxFunc(files, func(a, b string) int { return len(a) - len(b) }))
	if err != nil {
		t.Fatal(err)
	}
	create("/lost")
	awaitShipped(t, member.Server)
	before := bucketStatus(t, member.Server).Timeline

	if status, answer := member.request(http.MethodPost, "/restore", snapshot); status != http.StatusConflict || !bytes.Contains(answer, []byte("[1] run Apache")) {
		t.Fatalf("beside Apache, a restore got %d: %s", status, answer)
	}
	apache.Kill()
	testkit.Await(t, "a restore without Apache", func() error {
		if status, answer := member.request(http.MethodPost, "/restore", snapshot); !bytes.Contains(answer, []byte(`"error" : null`)) {
			return fmt.Errorf("got %d: %s", status, answer)
		}
		return nil
	})
	wantRestored := func() {
		t.Helper()
		for _, m := range e.Members {
			conn := m.Dial()
			for path, want := range map[string]proto.Code{"/kept": proto.OK, "/lost": proto.NoNode} {
				if reply, err := conn.Do(proto.Request{Op: proto.OpExists, Path: path}); err != nil || reply.Code != want {
					t.Errorf("%s on %s: got %v (%v), want %v", path, m, reply.Code, err, want)
				}
			}
		}
	}
	e.Start(apache)
	wantRestored()
	if after := bucketStatus(t, member.Server).Timeline; after.Cluster != before.Cluster || after.Timeline <= before.Timeline {
		t.Errorf("timeline %+v has become %+v", before, after)
	}

	// The bucket alone now holds the restored tree, and what was written after it.
	conn = member.Dial()
	create("/kept/later")
	awaitShipped(t, member.Server)
	wipe(e.Members...)
	apache.Kind = rig.Paddock
	mustDo(t, e.Start(e.Members...).Dial(), proto.Request{Op: proto.OpExists, Path: "/kept/later"})
	wantRestored()
}
