package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
)

const (
	zxidPattern = `(?P<zxid>0x[0-9a-f]+)`
	timePattern = `(?P<time>\d{4}-[-\d]+T[:.\d]+Z)`
)

// pairPatterns match a zxid and its time, as each command prints them.
var pairPatterns = []*regexp.Regexp{
	regexp.MustCompile(zxidPattern + `(?: at | \(|",\s*"time": ?")` + timePattern),
	regexp.MustCompile(`(?m)^` + timePattern + ` ` + zxidPattern),
}

// pointAt returns the zxid to which a restore would go, and its plan.
func (s *shell) pointAt(flags ...string) (point, plan string) {
	s.t.Helper()
	plan = s.succeeds(append([]string{"restore", "--dry-run"}, flags...)...)
	return regexp.MustCompile(`Up to +` + zxidPattern).FindStringSubmatch(plan)[1], plan
}

// forkedHistory is three timelines, in which no two transactions share a millisecond.
func forkedHistory(t *testing.T) *shell {
	t.Parallel()
	s := newShell(t)
	for run := range 2 {
		server := s.serve()
		server.addr()
		awaitMillisecondAfter(t, time.Now())
		w := server.writer()
		for i := range 2 {
			awaitMillisecondAfter(t, time.Now())
			w.must(persistent(fmt.Sprint("/", run, i), ""))
		}
		if server.stop(syscall.SIGTERM, 0); run == 0 {
			s.succeeds("restore", "--to-zxid=0x3", "--yes")
		}
	}
	return s
}

func TestEveryPrintedPointCanBePastedBack(t *testing.T) {
	s := forkedHistory(t)
	logs, _ := filepath.Glob(s.path("paddock-data/version-2/log.*"))
	_, plan := s.pointAt("--timeline=2")
	_, diff := s.exits(0, "diff", "--from=0x1")
	checked := map[[2]string]bool{}
	for _, printed := range []string{
		s.succeeds("bucket", "status"), s.succeeds("bucket", "status", "--json"), s.succeeds("log"), s.succeeds("log", "--bursts"),
		s.succeeds("inspect", logs[0]), plan, diff, s.fails("diff", "--from=1h ago"), s.fails("restore", "--to-zxid=0x99"),
	} {
		var count int
		for _, pattern := range pairPatterns {
			for _, m := range pattern.FindAllStringSubmatch(printed, -1) {
				z, at := m[pattern.SubexpIndex("zxid")], m[pattern.SubexpIndex("time")]
				if count++; checked[[2]string{z, at}] {
					continue
				}
				checked[[2]string{z, at}] = true
				for _, flag := range []string{"--to-zxid=" + z, "--to-time=" + at} {
					if got, _ := s.pointAt(flag); got != z {
						t.Errorf("%s goes to %s, but this was printed:\n%s", flag, got, printed)
					}
				}
			}
		}
		if count == 0 {
			t.Errorf("there is no point in:\n%s", printed)
		}
	}

	folders, _ := filepath.Glob(s.path("paddock-data/version-2/superseded-*"))
	s.pointAt("--to-time", filepath.Base(folders[0]))
	snapshots, _ := filepath.Glob(s.path("paddock-bucket/3/snapshots/*"))
	inKey, _, _ := strings.Cut(filepath.Base(snapshots[0]), "-")
	s.succeeds("diff", "--from", inKey)
}

func TestAPointThatIsNotThereGetsItsNeighbours(t *testing.T) {
	s := forkedHistory(t)
	base2, tip := zxid.Hex(1<<48), zxid.Hex(2<<48+3)
	wantText(t, s.fails("restore", "--to-zxid=0x99"), "the nearest is zxid 0x4 (", "or zxid "+base2+" (")
	wantText(t, s.fails("diff", "--from=4294967333"), "0x4294967333 if that is hex, or 0x100000025 if it is decimal")
	for flags, want := range map[string][]string{
		"--from-zxid=0x20 --to-zxid=0x30":                     {`before="0x4 at `, `after="` + zxid.Hex(2<<48+1)},
		"--from-zxid=0x9000000000000":                         {`before="` + tip},
		"--from-time=2999-01-01T00:00Z":                       {`before="` + tip},
		"--to-time=2001-01-01T00:00Z":                         {`after="0x2 at `},
		"--data-dir=paddock-data --from-zxid=0x9000000000000": {`before="` + tip},
	} {
		stdout, stderr := s.exits(0, append([]string{"log"}, strings.Fields(flags)...)...)
		if wantText(t, stderr, append(want, "no transaction is in that range")...); stdout != "" {
			t.Errorf("%s lists %s", flags, stdout)
		}
	}
	if _, stderr := s.exits(0, "log", "--from-zxid=0x3", "--path=/absent"); stderr != "" {
		t.Errorf("a range that has transactions gets %s", stderr)
	}
}

func TestASnapshotInADirectoryIsFoundByItsPrintedTime(t *testing.T) {
	s := forkedHistory(t)
	server := s.serve()
	flags := []string{"--data-dir=paddock-data", "--path=/", "--server", server.addr()}
	base := zxid.Hex(2 << 48)
	_, plan := s.pointAt(append(flags, "--to-zxid", base)...)
	if got, _ := s.pointAt(append(flags, "--to-time", regexp.MustCompile(timePattern).FindString(plan))...); got != base {
		t.Errorf("the time of %s leads to %s", base, got)
	}
	wantText(t, s.fails(append([]string{"restore", "--to-time=2001-01-01T00:00Z"}, flags...)...), "the nearest is zxid "+base)
}

func TestATimeThatSeveralTransactionsShareSaysSo(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	server := s.serve()
	w := server.writer()
	w.must(persistent("/a", ""))
	var before, last proto.Stat
	for before.Mzxid == 0 || before.Mtime != last.Mtime {
		replies, err := w.DoAll([]proto.Request{update("/a", "1"), update("/a", "2")})
		must(t, err)
		before, last = replies[0].Stat, replies[1].Stat
	}
	server.stop(syscall.SIGTERM, 0)
	at := fmt.Sprint("@", last.Mtime)
	note := fmt.Sprintf("%#x was made in the same millisecond", before.Mzxid)
	_, plan := s.pointAt("--to-time", at)
	_, diff := s.exits(0, "diff", "--from", at)
	_, exact := s.pointAt("--to-zxid", zxid.Hex(last.Mzxid))
	wantText(t, plan, note)
	wantText(t, diff, note)
	wantText(t, s.ends(0, "shell", "--at", at, "get", "/a"), note)
	wantNoText(t, exact, "millisecond")
}

func TestATimeInTwoTimelinesSaysSo(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	server := s.serve()
	late := server.writer().must(persistent("/a", ""), update("/a", "left behind")).Stat
	server.stop(syscall.SIGTERM, 0)
	synctest.Test(t, func(t *testing.T) { // A fork from a machine whose clock is behind.
		b := bucket.New(dirstore.Open(s.path("paddock-bucket")), t.TempDir())
		old, err := b.Latest(t.Context())
		must(t, err)
		_, err = b.Fork(t.Context(), bucket.Timeline{Identity: old.Next(), Origin: bucket.Operator}, tree.New(), bucket.ForkOptions{})
		must(t, err)
	})
	_, plan := s.pointAt("--to-time", fmt.Sprint("@", late.Mtime))
	wantText(t, plan, "timeline 2", fmt.Sprintf("timeline 1 still took writes then, and had come to %#x", late.Mzxid))
	_, plan = s.pointAt("--to-time", fmt.Sprint("@", late.Mtime+1))
	wantNoText(t, plan, "still took")
}
