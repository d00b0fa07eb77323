package main

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/testport"
)

func TestHealthFindsTheServerOfTheSettings(t *testing.T) {
	t.Parallel()
	sh, port := newShell(t), testport.Reserve(t)
	sh.write("zoo.cfg", fmt.Sprintf("dataDir=data\nclientPortAddress=127.0.0.1\nclientPort=%d\n", port))
	server := sh.start("serve", "zoo.cfg")
	wantText(t, sh.succeeds("health", "--timeout=90s", server.addr()), "ready")
	wantText(t, sh.succeeds("health", "--timeout=90s", "zoo.cfg"), "ready")
	wantText(t, sh.fails("health", "zk1"), "an address with its port")
	wantText(t, sh.fails("health", server.addr()+","+server.addr()), "one server")
	server.stop(syscall.SIGTERM, 0)
	wantText(t, sh.fails("health", "--timeout=90s", "--live", "zoo.cfg"), "connection refused")
}

func TestMemberWithoutAQuorumIsOnlyLive(t *testing.T) {
	t.Parallel()
	sh, cfg := newShell(t), "dataDir=data\nmyid=1\n"
	for id := 1; id <= 3; id++ {
		cfg += fmt.Sprintf("server.%d=127.0.0.1:%d:%d;127.0.0.1:%d\n", id, testport.Reserve(t), testport.Reserve(t), testport.Reserve(t))
	}
	sh.write("zoo.cfg", cfg+"tickTime=50\ninitLimit=10\nsyncLimit=5\n")
	sh.start("serve", "zoo.cfg").awaitLog("not serving yet")
	wantText(t, sh.fails("health", "--timeout=90s", "zoo.cfg"), "not ready")
	wantText(t, sh.succeeds("health", "--timeout=90s", "--live", "zoo.cfg"), "live")
}
