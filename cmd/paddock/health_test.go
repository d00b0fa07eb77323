package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestHealthFindsTheServerOfTheSettings(t *testing.T) {
	t.Parallel()
	sh, port := newShell(t), testkit.ReservePort(t)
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
		cfg += fmt.Sprintf("server.%d=127.0.0.1:%d:%d;127.0.0.1:%d\n", id, testkit.ReservePort(t), testkit.ReservePort(t), testkit.ReservePort(t))
	}
	sh.write("zoo.cfg", cfg+"tickTime=50\ninitLimit=10\nsyncLimit=5\n")
	sh.start("serve", "zoo.cfg").awaitLog("not serving yet")
	wantText(t, sh.fails("health", "--timeout=90s", "zoo.cfg"), "not ready")
	wantText(t, sh.succeeds("health", "--timeout=90s", "--live", "zoo.cfg"), "live")
}

func TestHealthWaitsUntilTheServerIsReadyOrTimeIsUp(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) < 3 {
			http.Error(w, "not ready: restoring", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	}))
	defer admin.Close()
	sh := newShell(t)
	wantText(t, sh.fails("health", "--timeout=90s", admin.URL), "not ready: restoring\n")
	wantText(t, sh.succeeds("health", "--timeout=90s", "--wait=90s", admin.URL), "ready")
	wantText(t, sh.fails("health", "--timeout=90s", "--wait=1ms", fmt.Sprint("127.0.0.1:", testkit.ReservePort(t))), "connection refused")
	wantText(t, sh.fails("health", "--wait=1h", "missing.cfg"), "missing.cfg")
}
