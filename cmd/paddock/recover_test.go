package main

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestRecoverAsksAndThenLetsEmptyServersFollow(t *testing.T) {
	t.Parallel()
	sh, config := newShell(t), "tickTime=50\ninitLimit=1000\nsyncLimit=1000\npreAllocSize=64\n"
	for id := 1; id <= 2; id++ {
		config += fmt.Sprintf("server.%d=127.0.0.1:%d:%d;127.0.0.1:%d\n", id, testkit.ReservePort(t), testkit.ReservePort(t), testkit.ReservePort(t))
	}
	sh.write("zoo.cfg", config)
	on := func(id string, args ...string) []string {
		return append(args, "zoo.cfg", "-Dmyid="+id, "-DdataDir="+id)
	}
	kept, lost := sh.start(on("1", "serve")...), sh.start(on("2", "serve")...)
	kept.create("/kept")
	lost.stop(syscall.SIGTERM, 0)
	sh.remove("2")
	wantText(t, sh.fails(on("2", "recover")...), "holds no data")
	lost = sh.start(on("2", "serve")...)
	lost.awaitLog("stop server 1, run 'paddock recover")
	wantText(t, sh.fails(on("1", "recover")...), "locked")
	kept.stop(syscall.SIGTERM, 0)

	wantText(t, sh.succeeds(on("1", "recover", "--dry-run")...), "up to 0x1000000", "history of this disk", "nothing was changed")
	unanswered := sh.start(on("1", "recover")...)
	unanswered.wantExit(1)
	wantText(t, unanswered.stderr(), "pass --yes")
	wantText(t, sh.succeeds(on("1", "recover", "--yes")...), "up to 0x1000000", "Done.")
	sh.start(on("1", "serve")...)
	lost.do(proto.Request{Op: proto.OpGetData, Path: "/kept"})
}

func TestRecoverSendsAStandaloneServerToRestore(t *testing.T) {
	t.Parallel()
	wantText(t, newShell(t).fails("recover"), "paddock restore")
}
