package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

type jsonObject = map[string]any

// wantJSON pins the fields that programs read: none may go or change its type.
func wantJSON(t *testing.T, text string, want jsonObject) {
	t.Helper()
	var got any
	if err := json.Unmarshal([]byte(text), &got); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	eitherFits := func(a, b any) bool { return fits(a, b) || fits(b, a) }
	if diff := cmp.Diff(any(want), got, cmp.FilterValues(eitherFits, cmp.Ignore())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func (s *shell) bucketURL() string { return "file://" + s.path("paddock-bucket") }

func (s *shell) objects(pattern string) []string {
	s.t.Helper()
	paths, err := filepath.Glob(s.path("paddock-bucket/" + pattern))
	if err != nil {
		s.t.Fatal(err)
	}
	return paths
}

func TestInitAndRetireAsJSON(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	wantJSON(t, sh.succeeds("bucket", "init", "--json"), jsonObject{"bucket": sh.bucketURL(), "ready": true})
	shipOneWrite(sh)
	sh.write("zoo.cfg", "dataDir=data\nclientPort=0\nbucket.url="+sh.bucketURL())
	wantJSON(t, sh.succeeds("bucket", "retire", "--json", "--config", "zoo.cfg"), jsonObject{"bucket": sh.bucketURL(), "retired": true})
}

func TestVerifyFailsOnDamageAndNamesIt(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	shipOneWrite(sh)
	wantText(t, sh.succeeds("bucket", "verify"), "Tip       0x3 can be restored")

	segments := sh.objects("1/logs/*")
	last := segments[len(segments)-1]
	if err := os.Truncate(last, 390); err != nil {
		t.Fatal(err)
	}
	text, asJSON := sh.start("bucket", "verify"), sh.start("bucket", "verify", "--json")
	text.wantExit(1)
	wantText(t, text.stdout(), "Damaged   1/logs/"+filepath.Base(last), ", until 0x3", "0x3 CANNOT be restored")
	wantText(t, text.stderr(), "put the objects back")
	asJSON.wantExit(1)
	wantJSON(t, asJSON.stdout(), jsonObject{
		"bucket": sh.bucketURL(), "timeline": 1.0, "time": varying("time"), "tip": "0x3", "complete": false,
		"objects": float64(len(segments)), "bytes": varying("count"),
		"gaps":   []any{jsonObject{"after": varying("text"), "until": "0x3"}},
		"damage": []any{jsonObject{"key": "1/logs/" + filepath.Base(last), "reason": varying("text")}},
	})
}

func TestPurgeExplainsEachDeletionAndDryRunMakesNone(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	shipOneWrite(sh)
	for range 3 { // Three more timelines, each with a snapshot.
		sh.remove("paddock-data")
		server := sh.serve()
		server.addr()
		server.stop(syscall.SIGTERM, 0)
	}
	wantText(t, sh.succeeds("bucket", "purge"), "Deleted 0 objects")
	sh.mkdir("elsewhere")
	must(t, os.CopyFS(sh.path("elsewhere"), os.DirFS(sh.path("paddock-bucket"))))
	byURL := []string{"bucket", "purge", "-Dbucket.url=file://" + sh.path("elsewhere"), "-Dbucket.retain=7d"}
	wantText(t, sh.fails(byURL...), "bucket.retainDaily is not set", "--config", "nothing was deleted")
	sh.succeeds(append(byURL, "--dry-run")...)
	sh.succeeds(append(byURL, "-Dbucket.retainDaily=0", "-Dbucket.retainWeekly=0")...)
	wantText(t, sh.succeeds("bucket", "verify", "--timeline", "1"), "Timeline  1\n")
	wantText(t, sh.fails("bucket", "verify", "--timeline", "5"), "has no timeline 5", "its newest 4")

	doomed := sh.objects("1/*/*")
	var deletions []any
	for _, path := range append(sh.objects("1/snapshots/*"), sh.objects("1/logs/*")...) {
		key := "1/" + filepath.Base(filepath.Dir(path)) + "/" + filepath.Base(path)
		deletions = append(deletions, jsonObject{"key": key, "bytes": varying("count"), "reason": varying("text")})
	}
	wantJSON(t, sh.succeeds("bucket", "purge", "--dry-run", "--json", "-Dbucket.retain=1ms"), jsonObject{
		"bucket": sh.bucketURL(), "dryRun": true, "windowStart": varying("time"), "bytes": varying("count"), "deletions": deletions,
	})
	wantText(t, sh.succeeds("bucket", "purge", "--dry-run", "-Dbucket.retain=1ms"), "timeline 1 ended at ", "Would delete ")
	if left := sh.objects("1/*/*"); len(left) != len(doomed) {
		t.Fatalf("a dry run left %q of %q", left, doomed)
	}

	wantText(t, sh.succeeds("bucket", "purge", "-Dbucket.retain=1ms"), fmt.Sprintf("Deleted %d objects", len(deletions)))
	if left, records := sh.objects("1/*/*"), sh.objects("timelines/*"); len(left) > 0 || len(records) != 4 {
		t.Errorf("left %q and %q", left, records)
	}
	for _, args := range [][]string{
		{"restore", "--to-time", "1h ago"}, {"restore", "--to-zxid", "0x2"}, {"restore", "--timeline", "1"}, {"bucket", "verify", "--timeline", "1"},
	} {
		wantText(t, sh.fails(args...), "timeline 1 ", "has expired", "the next point is zxid 0x1000000000000")
	}
	sh.remove("paddock-data")
	sh.serve().do(proto.Request{Op: proto.OpExists, Path: "/kept"})
}

func TestFlushHurriesASlowShipper(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	server := sh.serve("-Dbucket.shipInterval=1h", "-Dbucket.heartbeat=50ms")
	server.create("/kept")
	wantJSON(t, sh.succeeds("bucket", "flush", "--json", "--server", server.addr()), jsonObject{"bucket": sh.bucketURL(), "timeline": 1.0, "zxid": "0x4"})
	server.stop(syscall.SIGKILL, killedBySignal)
	sh.remove("paddock-data")
	sh.serve().do(proto.Request{Op: proto.OpExists, Path: "/kept"})
}

func TestFlushFailsWithItsCause(t *testing.T) {
	t.Parallel()
	sh, other := newShell(t), newShell(t)
	shipOneWrite(sh)
	if err := os.CopyFS(sh.path("old-copy"), os.DirFS(sh.path("paddock-data"))); err != nil {
		t.Fatal(err)
	}
	flush := func(addr, timeout string) string {
		return sh.fails("bucket", "flush", "--server", addr, "--timeout", timeout)
	}
	wantText(t, flush(other.serve().addr(), "1m"), "does not ship to this bucket", "check bucket.url")

	server := sh.serve()
	for i := range 6 { // More than the copy makes by itself, as sessions open and expire.
		server.create(fmt.Sprint("/later", i))
	}
	server.stop(syscall.SIGTERM, 0)
	// It would catch up before it served, if it could reach the bucket.
	oldCopy := sh.serve("-DdataDir=old-copy", "-Dbucket.url=file://"+sh.path("link"))
	oldCopy.addr()
	must(t, os.Symlink(sh.path("paddock-bucket"), sh.path("link")))
	wantText(t, flush(oldCopy.addr(), "1m"), "an old copy")
	// Its zxid now catches up with the bucket's tip, which holds another history.
	testkit.Await(t, "a flush to time out", func() error {
		if text := flush(oldCopy.addr(), "300ms"); !strings.Contains(text, "not flushed within 300ms") || !strings.Contains(text, "short of") {
			return errors.New(text)
		}
		return nil
	})

	wantText(t, sh.fails("bucket", "flush", "-DclientPort=0"), "name a server with --server")
	wantText(t, flush(oldCopy.addr(), "0s"), "must be positive")
	wantText(t, flush(fmt.Sprint("127.0.0.1:", testkit.ReservePort(t)), "1s"), "not flushed within 1s")
}

func TestDailySnapshotOfAnExpiredTimelineDoesNotPassForALaterTime(t *testing.T) {
	m := newMistakenDelete(t)
	for range 3 {
		m.remove("paddock-data")
		m.serves(afterMishap)
	}
	wantText(t, m.succeeds("bucket", "purge", "-Dbucket.retain=1ms", "-Dbucket.retainDaily=2"), "1/logs/")
	wantText(t, m.fails("restore", "--dry-run", "--to-time", m.lastGood.Format(time.RFC3339Nano)), "expired", "the nearest is zxid 0x1 ")
	wantText(t, m.succeeds("restore", "--dry-run", "--to-zxid", "0x1"), "timeline 1")
}
