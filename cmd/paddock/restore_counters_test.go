package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// spend returns a write that uses up n of a parent's sequential names.
func spend(parent string, n int) proto.Request {
	return proto.Request{Op: proto.OpMulti, Parts: slices.Repeat([]proto.Request{persistent(parent+"/x", ""), deletion(parent + "/x")}, n)}
}

func (w writer) wantNextName(parent string, want int) {
	w.t.Helper()
	if got := w.must(creation(parent+"/", "", proto.PersistentSequential)).Path; got != fmt.Sprintf("%s/%010d", parent, want) {
		w.t.Errorf("the next name is %s, want the number %d", got, want)
	}
}

func TestPathRepeatsNoSequentialName(t *testing.T) {
	for _, auth := range []string{annsAuth, superAuth} {
		t.Run(auth, func(t *testing.T) {
			l := newLiveServer(t)
			restore := l.ship("/top/app", persistent("/top", ""), persistent("/top/app", ""), persistent("/top/app/blocks", ""),
				persistent("/top/app/ahead", ""), persistent("/top/app/behind", ""), spend("/top/app/ahead", 3),
				spend("/top/app/blocks", 200), creation("/top/app/blocks/", "", proto.PersistentSequential))
			failed := spend("/top/app/blocks", 500)
			failed.Parts = append(failed.Parts, deletion("/absent"))
			l.ship("", spend("/top/app/blocks", 19), spend("/top/app/behind", 40), spend("/top", 9), failed,
				deletion("/top/app/blocks/0000000200"), deletion("/top/app/blocks"), deletion("/top/app/ahead"), deletion("/top/app/behind"),
				deletion("/top/app"), deletion("/top"),
				// The application begins again, with counters of its own.
				persistent("/top", ""), persistent("/top/app", ""), persistent("/top/app/blocks", ""), spend("/top/app/blocks", 2), deletion("/top/app/blocks"),
				persistent("/top/app/ahead", ""), spend("/top/app/ahead", 50), persistent("/top/app/behind", ""), spend("/top/app/behind", 5))

			for range 2 {
				l.succeeds(append(restore, auth)...)
			}
			for parent, want := range map[string]int{"/top": 10, "/top/app/blocks": 220, "/top/app/ahead": 50, "/top/app/behind": 40} {
				l.ann.wantNextName(parent, want)
			}
		})
	}
}

func TestPathRefusesACounterThatOnlyASuperUserCanReach(t *testing.T) {
	l := newLiveServer(t)
	l.ann.must(persistent("/app", ""), persistent("/app/blocks", ""))
	l.server.writer(superPassword).must(proto.Request{Op: proto.OpMulti, Parts: proto.RaiseCounter("/app/blocks", 1_500_000_000)})
	restore := l.ship("/app", update("/app", "old"))
	l.ann.must(deletion("/app/blocks"), update("/app", "new"))

	wantText(t, l.fails(append(restore, "--overwrite")...), "/app/blocks must rise from 0 to 1500000000", "limit is 1000000", "superuser", "nothing was changed")
	l.ann.wantContents("/app", "/app=new")

	l.succeeds(append(restore, superAuth)...)
	l.ann.wantNextName("/app/blocks", 1_500_000_000)
	// No client can have seen the znode before its counter was raised.
	made := fmt.Sprintf("%#x", l.ann.must(proto.Request{Op: proto.OpExists, Path: "/app/blocks"}).Stat.Czxid)
	l.awaitText("create /app/blocks/paddock-counter-1500000000", "log", "--from-zxid", made, "--to-zxid", made)
}

func TestPathLeavesOutAZnodeWhoseCounterItMayNotRaise(t *testing.T) {
	l := newLiveServer(t)
	dropBox := []acl.Entry{acl.Anyone(acl.Read | acl.Create), annOnly}
	restore := l.ship("/app", persistent("/app", ""), creation("/app/box", "", proto.Persistent, dropBox...), spend("/app/box", 5), persistent("/app/other", ""))
	l.ann.must(deletion("/app/box"), deletion("/app/other"))

	stdout, _ := l.exits(1, restore...)
	wantText(t, stdout, "/app/box: NoAuth")
	l.ann.wantContents("/app", "/app= /app/other=")
	l.succeeds(append(restore, annsAuth)...)
	l.ann.wantNextName("/app/box", 5)
}

func TestPathFindsCountersInLaterTimelinesAndPastAGap(t *testing.T) {
	l := newLiveServer(t)
	restore := l.ship("/app", persistent("/app", ""), persistent("/app/early", ""), persistent("/app/late", ""))
	l.ship("", spend("/app/early", 30))
	l.server.stop(syscall.SIGTERM, 0)
	l.succeeds("restore", "--yes")
	segments, err := filepath.Glob(l.path("paddock-bucket/1/logs/*"))
	must(t, err, os.Remove(segments[len(segments)-1])) // Only the next timeline's base now shows what it held.
	l.server = l.serve("-Dbucket.shipInterval=5ms")
	l.ann = l.server.writer()
	l.ship("", spend("/app/late", 70), deletion("/app/early"), deletion("/app/late"))
	wantText(t, l.succeeds(append(restore, "--server", l.server.addr())...), "has expired or is damaged")
	l.ann.wantNextName("/app/early", 30)
	l.ann.wantNextName("/app/late", 70)
}

func TestWholeRestoreRepeatsNoSequentialName(t *testing.T) {
	m := newMistakenDelete(t)
	m.succeeds("restore", "--yes", "--to-zxid=4", "--into=new")
	m.succeeds("restore", "--yes", "--to-zxid=4")
	for _, args := range [][]string{nil, {"-DdataDir=new", "-Dbucket.url="}} {
		server := m.serve(args...)
		server.writer().wantContents("/app", "/app=root /app/a=one")
		server.writer().wantNextName("/app", 4)
		server.stop(syscall.SIGTERM, 0)
	}
}
