package main

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// shipOneWrite leaves a sealed bucket that holds the identity, a session and /kept.
func shipOneWrite(sh *shell) {
	server := sh.serve("-Dbucket.shipInterval=1h", "-Dbucket.heartbeat=1h")
	server.create("/kept")
	testkit.Await(sh.t, "the claim", func() error { // A stop that cuts it short makes another.
		if answer := server.word("mntr"); !strings.Contains(answer, "zk_bucket_state\tshipping") {
			return errors.New(answer)
		}
		return nil
	})
	server.stop(syscall.SIGTERM, 0)
}

func TestStatusShowsTimelineTipAndRange(t *testing.T) {
	sh := newShell(t)
	shipOneWrite(sh)
	sh.write("zoo.cfg", "dataDir=data\nclientPort=0\nbucket.url=file://"+sh.path("paddock-bucket"))
	wantText(t, sh.succeeds("bucket", "status", "--config", "zoo.cfg"),
		"Timeline    1 (first-boot, ", "Tip         0x3 at ", "Restorable  0x1 at ", " to 0x3 at ", "sealed by a clean stop")

	segments, err := filepath.Glob(sh.path("paddock-bucket/1/logs/*"))
	if err != nil || len(segments) == 0 {
		t.Fatalf("got %q, %v", segments, err)
	}
	sh.remove("paddock-bucket/1/logs")
	wantText(t, sh.succeeds("bucket", "status", "zoo.cfg"), "Tip         0x1 at ", "objects are missing")
}

// Programs read these fields, so none may go or change its type.
func TestStatusAsJSON(t *testing.T) {
	sh := newShell(t)
	shipOneWrite(sh)
	var got any
	if err := json.Unmarshal([]byte(sh.succeeds("bucket", "status", "--json")), &got); err != nil {
		t.Fatal(err)
	}
	type object = map[string]any
	const aTime, aText, aCount = varying("time"), varying("text"), varying("count")
	point := func(zxid string) object { return object{"zxid": zxid, "time": aTime} }
	want := object{
		"bucket": "file://" + sh.path("paddock-bucket"),
		"timeline": object{
			"version": 1.0, "cluster": aText, "timeline": 1.0, "id": aText, "origin": "first-boot", "created": aTime, "base": "0x1",
		},
		"heartbeat": object{
			"version": 2.0, "zxid": "0x3", "time": aTime, "written": aTime, "intervalMs": aCount, "sealed": true,
			"claim": 3.0, "writer": aText, "ends": object{"": "0x1"},
			"server": object{"instance": aText, "host": aText, "addresses": []any{aText}},
		},
		"tip":        point("0x3"),
		"restorable": []any{object{"from": point("0x1"), "to": point("0x3")}},
		"complete":   true, "retired": false, "snapshots": 1.0, "segments": aCount, "bytes": aCount,
	}
	eitherFits := func(a, b any) bool { return fits(a, b) || fits(b, a) }
	if diff := cmp.Diff(want, got, cmp.FilterValues(eitherFits, cmp.Ignore())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// varying stands for a JSON value that differs from run to run.
type varying string

func fits(pattern, value any) bool {
	text, _ := value.(string)
	count, _ := value.(float64)
	when, err := time.Parse(time.RFC3339, text)
	return pattern == varying("time") && err == nil && !when.IsZero() ||
		pattern == varying("text") && text != "" || pattern == varying("count") && count > 0
}

func TestInitLetsAWaitingServerStart(t *testing.T) {
	sh := newShell(t)
	server := sh.serve("-Ddb.autocreate=false", "-Dbucket.heartbeat=50ms")
	server.awaitLog("not serving yet.*run 'paddock bucket init'")
	for _, command := range []string{"status", "retire"} {
		wantText(t, sh.fails("bucket", command), "no server has shipped to it yet")
	}
	wantText(t, sh.succeeds("bucket", "init"), "is ready for a new cluster")
	server.create("/first")
	wantText(t, sh.fails("bucket", "init"), "not empty")
}

func TestRetiredBucketIsNotRestoredFrom(t *testing.T) {
	sh := newShell(t)
	shipOneWrite(sh)
	wantText(t, sh.succeeds("bucket", "retire"), "delete its retired.json")
	wantText(t, sh.succeeds("bucket", "status"), "Retired")

	sh.remove("paddock-data")
	server := sh.serve()
	server.awaitLog("not serving yet.*is retired")
	server.stop(syscall.SIGTERM, 0)
	wantText(t, server.stderr(), "stopped before serving")

	sh.remove("paddock-bucket/retired.json")
	sh.serve().do(proto.Request{Op: proto.OpExists, Path: "/kept"})
}

func TestCheckSaysWhatWorksAndWhatItCosts(t *testing.T) {
	sh := newShell(t)
	wantText(t, sh.succeeds("bucket", "check"), "ok      create only if absent\n", "ms, the median", "loses nothing; $5.69 a month idle, $648.60 under",
		"each replica adds $37.58 or $38.62\n")
	wantText(t, sh.succeeds("bucket", "check", "--json"), `"allowsSync": true`, `"verdict": "ok"`, `"busyDollars"`)
	wantText(t, sh.ends(1, "bucket", "check", "-Dbucket.url=file://"+sh.path("absent")), "could not rely on this store")
}
