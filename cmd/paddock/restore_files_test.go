package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// forked is a running server with a separate dataLogDir. It was killed with writes
// that it had not shipped, and then set them aside for a fork from its bucket.
type forked struct {
	*shell
	addr string
	live writer
	// name is that of the folder, and snapshots and logs are the paths of its halves.
	name, snapshots, logs string
	// lost is the zxids that the fork left behind. Halfway is a time between those of /app/lost and /app/last.
	lost    []string
	halfway time.Time
}

const (
	atFork    = "/app=old /app/queue="
	atHalfway = "/app=old /app/lost=one /app/queue="
	atEnd     = "/app=old /app/last=two /app/lost=one /app/queue="
)

func newForked(t *testing.T) forked {
	t.Parallel()
	f := forked{shell: newShell(t)}
	f.mkdir("bucket")
	f.write("zoo.cfg", fmt.Sprintf("clientPortAddress=127.0.0.1\nclientPort=%d\ndataDir=%s\ndataLogDir=%s\npreAllocSize=64\nbucket.url=file://%s\n",
		testkit.ReservePort(t), f.path("data"), f.path("logs"), f.path("bucket")))
	server := f.start("serve", "zoo.cfg")
	server.writer().must(persistent("/app", "old"), persistent("/app/queue", ""))
	server.stop(syscall.SIGTERM, 0)

	// With its bucket out of reach, the server ships nothing more.
	must(t, os.Rename(f.path("bucket"), f.path("away")))
	server = f.start("serve", "zoo.cfg")
	w := server.writer()
	first := w.must(persistent("/app/lost", "one")).Zxid - 2 // The term's and the session's come before it.
	f.halfway = time.Now().Truncate(time.Millisecond)
	awaitMillisecondAfter(t, f.halfway)
	last := w.must(persistent("/app/last", "two"), spend("/app/queue", 12)).Zxid
	for zxid := first; zxid <= last; zxid++ {
		f.lost = append(f.lost, fmt.Sprintf("%#x", zxid))
	}
	server.stop(syscall.SIGKILL, killedBySignal)
	must(t, os.Rename(f.path("away"), f.path("bucket")))

	f.succeeds("restore", "zoo.cfg", "--yes")
	server = f.start("serve", "zoo.cfg", "-Dbucket.shipInterval=5ms")
	f.addr, f.live = server.addr(), server.writer()
	f.live.wantContents("/app", atFork)
	f.name = filepath.Base(server.awaitLog(`data aside" to=(\S+)`)[1])
	f.snapshots, f.logs = "data/version-2/"+f.name, "logs/version-2/"+f.name
	return f
}

func (f forked) restore(flags ...string) []string {
	return append([]string{"restore", "zoo.cfg", "--data-dir", f.name, "--path", "/app", "--yes"}, flags...)
}

// only returns the one file that matches a pattern.
func (s *shell) only(pattern string) string {
	s.t.Helper()
	paths, err := filepath.Glob(s.path(pattern))
	if err != nil || len(paths) != 1 {
		s.t.Fatalf("%s matches %q, %v", pattern, paths, err)
	}
	return strings.TrimPrefix(paths[0], s.dir+"/")
}

func TestLogListsExactlyWhatAForkLeftBehind(t *testing.T) {
	f := newForked(t)
	defer f.freeze(f.snapshots)()
	defer f.freeze(f.logs)()
	want := strings.Join(f.lost, " ")
	for _, flags := range []string{
		"zoo.cfg --left-behind --data-dir " + f.name,
		"zoo.cfg --left-behind --data-dir " + f.name + "/",
		"zoo.cfg --left-behind --data-dir " + f.path(f.snapshots),
		"zoo.cfg --left-behind --data-dir " + f.logs + "/ --from-zxid 0x1",
		"zoo.cfg --left-behind --data-dir " + f.name + " -Dbucket.url= --from-zxid " + f.lost[0],
		"zoo.cfg --data-dir " + f.snapshots + " --from-zxid " + f.lost[0],
		"--data-dir " + f.logs + " --from-zxid " + f.lost[0],
		"-Dbucket.url=file://" + f.path("bucket") + " --left-behind --data-dir " + f.snapshots + " --data-log-dir " + f.logs,
	} {
		listing, said := f.exits(0, append([]string{"log"}, strings.Fields(flags)...)...)
		if got := strings.Join(slices.Compact(strings.Fields(zxidsIn(listing))), " "); got != want || strings.Contains(said, "WARN") {
			t.Errorf("%s lists %q, want %q; it said %s", flags, got, want, said)
		}
	}

	f.mkdir("other")
	other := f.serve("-Dbucket.url=file://" + f.path("other"))
	other.addr()
	for flags, says := range map[string]string{
		"zoo.cfg":                         "give --data-dir with " + f.name,
		"zoo.cfg --data-dir superseded-1": "no such file",
		"zoo.cfg -Dbucket.url= --data-dir " + f.name:                               "or else --from-zxid or --from-time",
		"zoo.cfg -Dbucket.url=file://" + f.path("other") + " --data-dir " + f.name: "was not shipped there",
		"zoo.cfg --data-log-dir " + f.logs:                                         "needs --data-dir",
	} {
		wantText(t, f.fails(append([]string{"log", "--left-behind"}, strings.Fields(flags)...)...), says)
	}
	// Timeline 3 forked from timeline 2, so its record says nothing of these files.
	f.remove("bucket/timelines/2.json")
	wantText(t, f.fails("log", "zoo.cfg", "--left-behind", "--data-dir", f.name), "timeline 2 has expired")
}

func TestPathRestoresWhatAForkLeftBehind(t *testing.T) {
	f := newForked(t)
	defer f.freeze(f.snapshots)()
	defer f.freeze(f.logs)()
	wantText(t, f.succeeds(f.restore("--dry-run")...), f.path(f.snapshots)+" and "+f.path(f.logs), "Up to        "+f.lost[4], "To create    2 znodes")
	stdout, stderr := f.exits(1, f.restore("--yes=false")...)
	wantText(t, stdout+stderr, "To create", "pass --yes")
	f.live.wantContents("/app", atFork)

	for _, point := range []string{"--to-zxid=" + f.lost[2], fmt.Sprint("--to-time=", f.halfway.UnixMilli())} {
		stdout := f.succeeds(f.restore(point)...)
		wantText(t, stdout, "(create /app/lost bytes=3)", "2 transactions, up to "+f.lost[4], "(create /app/last bytes=3)", "Created 1 znode ")
		wantNoText(t, stdout, "Warning")
		f.live.wantContents("/app", atHalfway)
		f.live.must(deletion("/app/lost"))
	}
	// Only the files, past the point, show these names.
	f.live.wantNextName("/app/queue", 12)
	f.live.must(deletion("/app/queue/0000000012"))

	// Only the history since the fork shows these, in the bucket and in the server's own files.
	for i, flags := range [][]string{{"--data-dir", f.snapshots}, {"--data-dir", f.logs, "-Dbucket.url="}} {
		last := fmt.Sprintf("%#x", f.live.must(spend("/app/queue", 20), deletion("/app/queue")).Zxid)
		f.awaitText(last, "log", "zoo.cfg", "--from-zxid", last)
		f.succeeds(f.restore(flags...)...)
		f.live.wantContents("/app", atEnd)
		next := 33 + 21*i
		f.live.wantNextName("/app/queue", next)
		f.live.must(deletion(fmt.Sprintf("/app/queue/%010d", next)))
	}
}

func TestPathReadsFoldersThatWereMovedOrThatTheFirstReleaseMade(t *testing.T) {
	f := newForked(t)
	old := "version-2." + f.name
	must(t, os.Rename(f.path(f.snapshots), f.path("data/"+old)), os.Rename(f.path(f.logs), f.path("logs/"+old)))
	for _, name := range []string{old, "data/" + old} {
		wantText(t, f.succeeds(f.restore("--dry-run", "--data-dir", name)...), "To create    2 znodes")
	}

	must(t, os.Rename(f.path("data/"+old), f.path("a")), os.Rename(f.path("logs/"+old), f.path("b")))
	wantText(t, f.fails(f.restore("--data-dir=a")...), "holds no log", "--data-log-dir")
	wantText(t, f.fails(f.restore("--data-dir=b")...), "holds no snapshot", "--data-log-dir")
	stdout := f.succeeds("restore", "--data-dir=a", "--data-log-dir=b", "--path=/app", "--yes", "--server", f.addr)
	wantText(t, stdout, "no later history is at hand")
	f.live.wantContents("/app", atEnd)
}

func TestPathFromFilesRefusesWhatItCannotDo(t *testing.T) {
	f := newForked(t)
	for flags, says := range map[string]string{
		"--to-zxid=0xfff":                         "ends at " + f.lost[4] + ", before 0xfff",
		"--to-time=2001-01-01T00:00Z":             "has no transaction from 2001",
		"--path=/absent":                          "'paddock log --path /absent --data-dir " + f.path(f.logs),
		"--timeline=1":                            "none of the others can be",
		"--data-dir=absent":                       "no such file",
		"-Dbucket.url=file://" + f.path("absent"): "give -Dbucket.url=",
	} {
		wantText(t, f.fails(f.restore(strings.Fields(flags)...)...), says)
	}
	wantText(t, f.fails("restore", "zoo.cfg", "--yes", "--data-dir", f.name), "--data-dir needs --path")

	stranger := f.serve()
	stranger.writer().must(persistent("/strange", ""), update("/strange", "x"), update("/strange", "y"))
	_, port, _ := strings.Cut(stranger.addr(), ":")
	wantText(t, f.fails(f.restore("-DclientPort="+port)...), "is not the cluster")
	f.mkdir("mixed")
	f.write("mixed/snapshot.3", f.read(f.only(f.snapshots+"/snapshot.1")))
	wantText(t, f.fails(f.restore("--data-dir=mixed", "--data-log-dir="+f.logs)...), "do not go together")
	f.live.wantContents("/app", atFork)
}

func TestPathNeverTakesDamagedFilesForWholeOnes(t *testing.T) {
	f := newForked(t)
	first, newest := f.only(f.logs+"/log.2"), f.only(f.logs+"/log."+f.lost[0][2:])
	good := f.read(newest)
	for _, damage := range []struct{ old, bad, nearest string }{
		{"two", "tw0", f.lost[2]},
		{"/app/queue/x", "/app/queue/y", f.lost[3]}, // No later record shows that the last one is missing.
	} {
		f.write(newest, strings.Replace(good, damage.old, damage.bad, 1))
		wantText(t, f.fails(f.restore()...), "breaks off after "+damage.nearest, newest, "the nearest is zxid "+damage.nearest)
		wantText(t, f.succeeds(f.restore("--dry-run", "--to-zxid", damage.nearest)...), "Up to        "+damage.nearest)
		wantText(t, f.ends(1, "log", "zoo.cfg", "--left-behind", "--data-dir", f.name), "create /app/lost", "lacks transactions that are damaged")
	}
	f.write(newest, good)

	f.write(f.snapshots+"/snapshot."+f.lost[2][2:], "ZKSN, and then nothing")
	wantText(t, f.ends(0, f.restore("--dry-run")...), "passing over a snapshot", "To create    2 znodes")
	f.remove(first)
	wantText(t, f.fails(f.restore()...), "breaks off after 0x1")
	f.live.wantContents("/app", atFork)
}

func TestWritesThatRecoverLeftBehindComeBackWithoutABucket(t *testing.T) {
	t.Parallel()
	sh, config := newShell(t), "tickTime=50\ninitLimit=1000\nsyncLimit=1000\nmaxSessionTimeout=60000\npreAllocSize=64\n"
	for id := 1; id <= 3; id++ {
		config += fmt.Sprintf("server.%d=127.0.0.1:%d:%d;127.0.0.1:%d\n", id, testkit.ReservePort(t), testkit.ReservePort(t), testkit.ReservePort(t))
	}
	sh.write("zoo.cfg", config)
	on := func(id string, args ...string) []string {
		return append(args, "zoo.cfg", "-Dmyid="+id, "-DdataDir="+sh.path(id), "-DdataLogDir="+sh.path("logs"+id))
	}
	one, two, three := sh.start(on("1", "serve")...), sh.start(on("2", "serve")...), sh.start(on("3", "serve")...)
	one.addr()
	two.addr()
	kept := three.writer().must(persistent("/app", "old")).Zxid
	three.stop(syscall.SIGTERM, 0)
	one.stop(syscall.SIGTERM, 0)
	two.stop(syscall.SIGTERM, 0)
	one, two = sh.start(on("1", "serve")...), sh.start(on("2", "serve")...)
	lost := one.create("/app/lost").Zxid
	one.stop(syscall.SIGTERM, 0)
	two.stop(syscall.SIGTERM, 0)

	sh.succeeds(on("3", "recover", "--yes")...)
	sh.start(on("3", "serve")...)
	one, _ = sh.start(on("1", "serve")...), sh.start(on("2", "serve")...)
	live := one.writer()
	live.wantContents("/app", "/app=old")
	folder := sh.only("1/version-2/diverged-*")
	defer sh.freeze(folder)()

	listing := sh.succeeds(on("1", "log", "--data-dir", folder, "--path=/app", fmt.Sprintf("--from-zxid=%#x", kept+1))...)
	if got, want := zxidsIn(listing), fmt.Sprintf("%#x", lost); got != want {
		t.Errorf("listed %q, want %q", got, want)
	}
	// The start of an epoch is the point before its first write.
	wantText(t, sh.succeeds(on("1", "restore", "--data-dir", folder, "--path=/app", "--dry-run", fmt.Sprintf("--to-zxid=%#x", lost>>32<<32))...), "0 znodes")
	wantNoText(t, sh.succeeds(on("1", "restore", "--data-dir", folder, "--path=/app", "--yes")...), "Warning")
	live.must(proto.Request{Op: proto.OpSync, Path: "/"})
	live.wantContents("/app", "/app=old /app/lost=")
}
