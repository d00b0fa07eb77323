package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func (s *shell) bucketStatus(args ...string) (status bucket.Status) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.succeeds(append([]string{"bucket", "status", "--json"}, args...)...)), &status); err != nil {
		s.t.Fatal(err)
	}
	return status
}

func TestRestoreChangesNothingUntilItsPlanIsAccepted(t *testing.T) {
	m := newMistakenDelete(t)
	unchanged := m.freeze("paddock-bucket")
	wantText(t, m.succeeds("restore", "--to-zxid", "0x6", "--dry-run", "--yes"),
		"Up to        0x6 at ", "(create /app/lock mode=ephemeral bytes=0)", "Left behind  4 transactions, up to 0xa",
		"the first is 0x7 at ", "(delete /app/a)", "B: the snapshot at 0x1 and ", "timeline 2, for a standalone server",
		"Servers      are stopped", "dry run")
	_, said := m.exits(1, "restore", "--to-zxid", "0x6")
	wantText(t, said, "Go on? [y/N]", "pass --yes")
	for _, answer := range []string{"\n", "n\n", "yes, but wait\n"} {
		m.stdin = strings.NewReader(answer)
		_, said := m.exits(1, "restore", "--to-zxid", "0x6")
		wantText(t, said, "nothing was changed")
	}
	silent, keyboard, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer silent.Close()
	m.stdin = silent
	asking := m.start("restore")
	asking.awaitLog(`Go on\?`)
	asking.stop(os.Interrupt, 1)
	unchanged()

	m.stdin = strings.NewReader(" Yes\r\n")
	result, progress := m.exits(0, "restore", "--to-zxid", "0x6")
	wantText(t, progress, "Fetched and verified ")
	wantText(t, result, "Restored 0x6 as timeline 2")
	status := m.bucketStatus()
	if made := status.Timeline; made.Origin != bucket.Operator || made.ForkedAt != 6 || made.Base != 1<<48 || !status.Heartbeat.Sealed {
		t.Errorf("the restore left %+v", status)
	}
	m.serves(beforeMishap)
}

func TestAbandonedTimelineStaysRestorable(t *testing.T) {
	m := newMistakenDelete(t)
	byTime := "--to-time=" + m.lastGood.In(time.FixedZone("", -7*3600)).Format("2006-01-02 15:04:05,000 -0700")
	for _, step := range []struct{ target, want string }{
		{byTime, beforeMishap}, {"--timeline=1", afterMishap}, {"--to-zxid=4", "/app=root /app/a=one"}, {byTime, beforeMishap},
	} {
		before := m.bucketStatus()
		wantText(t, m.succeeds("restore", "--yes", step.target), "paddock-bucket, timeline 1\n")
		if base := m.bucketStatus().Timeline.Base; base <= before.Tip.Zxid {
			t.Errorf("%s began at %s, though clients have seen %s", step.target, base, before.Tip.Zxid)
		}
		m.serves(step.want)
	}
}

func TestRestoreWarnsOfARunningServerWhichThenYields(t *testing.T) {
	m := newMistakenDelete(t)
	server := m.serve("-Dbucket.heartbeat=1s")
	server.writer().wantContents("/app", afterMishap)
	m.awaitText("STILL RUNNING", "restore", "--dry-run")
	m.succeeds("restore", "--yes", "--to-zxid=6")
	if answer, err := client.FourLetterWord(server.addr(), "srvr"); err == nil && strings.Contains(answer, "Zxid") {
		t.Errorf("the restore has returned, and the old server still serves: %s", answer)
	}
	server.wantExit(1)
	if !m.bucketStatus().Heartbeat.Sealed {
		t.Error("the new timeline is not sealed, though the server was seen to stop")
	}
	m.serves(beforeMishap)
}

func TestRestoreYieldsToATimelineMadeWhileItAsked(t *testing.T) {
	m := newMistakenDelete(t)
	answers, keyboard, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer answers.Close()
	m.stdin = answers
	slow := m.start("restore", "--to-zxid=4")
	slow.awaitLog(`Go on\?`)
	m.succeeds("restore", "--to-zxid=6", "--yes")
	if _, err := keyboard.WriteString("y\n"); err != nil || keyboard.Close() != nil {
		t.Fatal(err)
	}
	slow.wantExit(1)
	wantText(t, slow.stderr(), "another server took the bucket first")
	m.serves(beforeMishap)
}

func TestRestoreRefusesWhatItCannotDo(t *testing.T) {
	m := newMistakenDelete(t)
	m.mkdir("empty")
	m.write("plain.cfg", "dataDir=data\nclientPort=0")
	unchanged := m.freeze("paddock-bucket")
	for flags, says := range map[string]string{
		"--to-zxid=0xb":                           "ends at 0xa, before 0xb",
		"--to-zxid=10":                            "0x10 if that is hex, or 0xa if it is decimal",
		"--to-zxid=":                              "write it in hex",
		"--to-time=":                              "a date, a time and a zone",
		"--to-time=2999-01-01T00:00Z":             "is in the future",
		"--to-time=2001-01-01T00:00Z":             "the nearest is zxid 0x1 (",
		"--to-time=2001-01-01T00:00Z --to-zxid=3": "none of the others can be",
		"--timeline=2":                            "has no timeline 2",
		"--timeline=0":                            "numbered from 1",
		"--path=":                                 "starts with a slash",
		"--into=":                                 "it is empty",
		"--into=paddock-data":                     "holds data",
		"--into=paddock-data/version-2":           "name paddock-data",
		"--into=plain.cfg":                        "not a directory",
		"--into=x --path=/app":                    "none of the others can be",
		"--overwrite":                             "needs --path",
		"--clone=s3://staging":                    "takes the new cluster's zoo.cfg",
		"--clone=plain.cfg":                       "plain.cfg has no bucket.url",
		"--config=plain.cfg":                      "no bucket is set",
		"-Dbucket.url=file://" + m.path("empty"):  "check bucket.url",
	} {
		wantText(t, m.fails(append([]string{"restore", "--yes"}, strings.Fields(flags)...)...), says)
	}
	unchanged()
	m.succeeds("bucket", "retire")
	wantText(t, m.succeeds("restore", "--dry-run"), "the prefix is retired")
}

func TestCloneIsANewClusterWithItsOwnMembers(t *testing.T) {
	m := newMistakenDelete(t)
	unchanged := m.freeze("paddock-bucket")
	for _, name := range []string{"alone", "three"} {
		m.mkdir(name)
	}
	const shared = "dataDir=staging\nclientPortAddress=127.0.0.1\nclientPort=0\nbucket.url=file://"
	m.write("alone.cfg", shared+m.path("alone"))
	m.write("three.cfg", shared+m.path("three")+"\ninitLimit=5\nsyncLimit=5\n"+
		"server.4=127.0.0.1:1:2\nserver.5=127.0.0.1:3:4\nserver.6=127.0.0.1:5:6\nserver.7=127.0.0.1:7:8:observer")

	wantText(t, m.succeeds("restore", "--clone=three.cfg", "--to-zxid=6", "--yes"), "for the servers [4 5 6]")
	made := m.bucketStatus("three.cfg").Timeline
	if made.Timeline != 1 || made.Origin != bucket.Operator || !slices.Equal(made.Voters, []int64{4, 5, 6}) ||
		made.Cluster == m.bucketStatus().Timeline.Cluster {
		t.Errorf("the clone is %+v", made)
	}
	wantText(t, m.fails("restore", "--clone=three.cfg", "--yes"), "not empty")
	wantText(t, m.fails("restore", "-Dbucket.url=file://"+m.path("three"), "--yes"), "belongs to the servers [4 5 6]; give their zoo.cfg")
	wantText(t, m.succeeds("restore", "alone.cfg", "-Dbucket.url=file://"+m.path("three"), "--dry-run"), "timeline 1 is for the servers [4 5 6]")
	unchanged()

	m.succeeds("restore", "three.cfg", "--clone=alone.cfg", "--yes")
	server := m.serve("alone.cfg")
	server.writer().wantContents("/app", beforeMishap)
	server.writer().wantContents("/zookeeper/config", "/zookeeper/config=")
}

func TestIntoWritesAPlainDataDir(t *testing.T) {
	m := newMistakenDelete(t)
	unchanged := m.freeze("paddock-bucket")
	m.succeeds("restore", "--into=new", "--dry-run")
	if _, err := os.Stat(m.path("new")); !os.IsNotExist(err) {
		t.Errorf("a dry run made the directory: %v", err)
	}
	m.mkdir("new/version-2")
	m.mkdir("new/version-2/lost+found")
	m.succeeds("restore", "--into=twin", "--to-zxid=6", "--yes")
	twins, err := filepath.Glob(m.path("twin/version-2/snapshot.10000*"))
	if len(twins) != 1 {
		t.Fatalf("wrote %q, %v", twins, err)
	}
	name := filepath.Base(twins[0])
	m.write("new/version-2/partial."+name, "half") // As a kill leaves it.
	m.succeeds("restore", "--into=new/", "--to-zxid=6", "--yes")
	unchanged()
	files, err := filepath.Glob(m.path("new/*/*"))
	for i := range files {
		files[i] = strings.TrimPrefix(files[i], m.path("new/version-2")+"/")
	}
	if want := []string{"acceptedEpoch", "currentEpoch", "lost+found", "paddock.lock", name}; err != nil || !slices.Equal(files, want) {
		t.Errorf("wrote %q, %v; want %q", files, err, want)
	}

	server := m.serve("-DdataDir=new", "-Dbucket.url=")
	w := server.writer()
	w.wantContents("/app", beforeMishap)
	if reply := w.must(proto.Request{Op: proto.OpGetChildren, Path: "/zookeeper"}); slices.Contains(reply.Children, "paddock") {
		t.Error("the tree still names its timeline")
	}
	server.stop(syscall.SIGTERM, 0)
}

func TestIntoRefusesTheDirectoryOfAWaitingServer(t *testing.T) {
	m := newMistakenDelete(t)
	m.serve("-DdataDir=new", "-Dbucket.recovery=manual").awaitLog("not serving yet")
	_, said := m.exits(1, "restore", "--into=new", "--yes")
	wantText(t, said, "in use by a server")
}

func TestRestoreLetsAWaitingServerGoOn(t *testing.T) {
	m := newMistakenDelete(t)
	server := m.serve("-DdataDir=new", "-Dbucket.recovery=manual", "-Dbucket.heartbeat=20ms")
	server.awaitLog("not serving yet.*paddock restore")
	wantText(t, m.succeeds("restore", "--yes"), "Left behind  nothing that the bucket holds")
	server.writer().wantContents("/app", afterMishap)
}
