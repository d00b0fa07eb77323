package server_test

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum"
	"github.com/paddock-zk/paddock/server"
)

// spoolTap is asked before each read and each write of a member's spool files. Either may be nil.
type spoolTap struct {
	beforeRead, beforeWrite func() error
	open                    atomic.Int32
}

// tapSpools takes effect at the member's next start.
func (p *peer) tapSpools(tap *spoolTap) {
	p.openDir = func(path string) vfs.Dir { return spoolingDir{vfs.OS(path), tap} }
}

type spoolingDir struct {
	vfs.Dir
	tap *spoolTap
}

func (d spoolingDir) OpenFile(name string, flag int) (vfs.File, error) {
	f, err := d.Dir.OpenFile(name, flag)
	if err == nil && strings.HasPrefix(name, vfs.TempPrefix+"catch-up-") {
		d.tap.open.Add(1)
		f = tappedSpool{f, d.tap}
	}
	return f, err
}

type tappedSpool struct {
	vfs.File
	tap *spoolTap
}

func unless(before func() error, do func([]byte, int64) (int, error), b []byte, offset int64) (int, error) {
	if before != nil {
		if err := before(); err != nil {
			return 0, err
		}
	}
	return do(b, offset)
}

func (f tappedSpool) ReadAt(b []byte, offset int64) (int, error) {
	return unless(f.tap.beforeRead, f.File.ReadAt, b, offset)
}

func (f tappedSpool) WriteAt(b []byte, offset int64) (int, error) {
	return unless(f.tap.beforeWrite, f.File.WriteAt, b, offset)
}

func (f tappedSpool) Close() error {
	f.tap.open.Add(-1)
	return f.File.Close()
}

func (tap *spoolTap) awaitAllClosed(t *testing.T) {
	t.Helper()
	testkit.Await(t, "the spool files to be closed", func() error {
		if n := tap.open.Load(); n != 0 {
			return fmt.Errorf("%d are open", n)
		}
		return nil
	})
}

func TestFollowerBehindTheWindowCatchesUpFromTheLogFilesIfTheyAreLessThanASnapshot(t *testing.T) {
	t.Parallel()
	leader, a, _ := startTrio(t, settings{"txnLogSizeLimitInKb": "5000", "forceSync": "no"})
	s, value := leader.dial(), strings.Repeat("x", 1_000_000)
	grow := func(megabytes int) {
		for range megabytes {
			s.do(setData(s.do(createAs(proto.PersistentSequential, "/large-")).Path, value))
		}
	}
	grow(2)
	a.dial().do(syncRequest)
	a.stop()
	grow(quorum.WindowBytes/len(value) + 8)
	var writes atomic.Int32
	tap := &spoolTap{beforeWrite: func() error { writes.Add(1); return nil }}
	a.tapSpools(tap)
	for range 2 { // What it was sent is in its own log.
		peers{a}.start()
		a.expectSyncedBy("DIFF")
		if want, got := leader.dial().tree(), a.dial().tree(); !reflect.DeepEqual(want, got) { // A diff of such values takes long.
			t.Fatalf("its %d znodes are not the leader's %d", len(got), len(want))
		}
		tap.awaitAllClosed(t)
		a.stop()
	}
	if writes.Load() == 0 {
		t.Error("it has held the whole DIFF in memory")
	}
}

func TestFollowerFreesItsTreeBeforeItLoadsTheLeaders(t *testing.T) {
	for name, isReadOnly := range map[string]bool{"after a term as the shipper": false, "in read-only mode": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := newEnsemble(t, 3, 0, readOnlyMode).shipTo(newTestBucket(t))
			var old atomic.Pointer[weak.Pointer[byte]]
			old.Store(new(weak.Pointer[byte]))
			var loads, loadsBesideOld atomic.Int32
			tap := &spoolTap{beforeRead: func() error {
				if runtime.GC(); old.Load().Value() != nil {
					loadsBesideOld.Add(1)
				}
				loads.Add(1)
				return nil
			}}
			for _, p := range all {
				p.tapSpools(tap)
			}
			p, others := all.start().roles()
			for _, path := range []string{"/old", "/older"} {
				p.dial().do(create(path, strings.Repeat("x", 600_000)))
			}
			p.dial().do(getData("/old"))
			p.awaitShipped()
			loads.Store(0)
			old.Store(new(weak.Make(&server.MemberOf(p.Server).State.Data("/old")[0])))

			// It keeps running, with the tree of its term, while the others get far ahead.
			others.stop()
			if isReadOnly {
				p.dialReadOnly().do(getData("/old"))
			}
			others.goOnWithout(p)
			others.start()
			all.roles()
			p.expectSyncedBy("SNAP")
			if loads.Load() == 0 || loadsBesideOld.Load() > 0 {
				t.Errorf("it still had its old tree at %d of %d reads of the spool", loadsBesideOld.Load(), loads.Load())
			}
		})
	}
}

// goOnWithout has stopped members write more than a DIFF's worth, on other ports than absent knows, and stops them again.
func (ps peers) goOnWithout(absent *peer) {
	usual := map[string]string{}
	for _, p := range append(peers{absent}, ps...) {
		key := "server." + p.config.Settings["myid"]
		usual[key] = p.config.Settings[key]
		line := fmt.Sprintf("127.0.0.1:%d:%d;127.0.0.1:%d", testkit.ReservePort(p.t), testkit.ReservePort(p.t), testkit.ReservePort(p.t))
		for _, other := range ps {
			other.config.Settings[key] = line
		}
	}
	ps.start()[0].overflowWindow()
	ps.stop()
	for _, p := range ps {
		maps.Copy(p.config.Settings, usual)
	}
}

func TestFollowerWhoseSpoolFailsKeepsItsDataAndCatchesUpLater(t *testing.T) {
	for _, step := range []string{"the transfer", "the load"} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			leader, a, b := startTrio(t, readOnlyMode)
			a.dial().do(create("/old", "kept"))
			a.stop()
			leader.overflowWindow()
			var failures atomic.Int32
			var isMended atomic.Bool
			fail := func() error {
				if isMended.Load() {
					return nil
				}
				failures.Add(1)
				return errTapped
			}
			tap := &spoolTap{beforeWrite: fail}
			if step == "the load" {
				tap = &spoolTap{beforeRead: fail}
			}
			a.tapSpools(tap)
			a.start()
			testkit.Await(t, "a second try", func() error {
				if failures.Load() < 2 {
					return errors.New("there has been none")
				}
				return nil
			})
			peers{leader, b}.stop()
			a.dialReadOnly().expectData("/old", "kept")
			tap.awaitAllClosed(t)

			isMended.Store(true)
			peers{leader, b}.start()
			peers{leader, a, b}.awaitServing().agree()
			a.expectSyncedBy("SNAP")
			tap.awaitAllClosed(t)
		})
	}
}
