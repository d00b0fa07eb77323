package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestShellOpensTheTreeAsItWas(t *testing.T) {
	m := newMistakenDelete(t)
	unchanged := m.freeze(".")
	for _, at := range []string{"0x6", m.lastGood.Format(time.RFC3339Nano)} {
		if stdout, stderr := m.exits(0, "shell", "--at", at, "ls", "/app"); stdout != "[a, b, lock]\n" || !strings.Contains(stderr, "as of 0x6 (") {
			t.Errorf("at %s:\n%s%s", at, stdout, stderr)
		}
	}
	wantText(t, m.ends(1, "shell", "--at=0x6", "delete", "/app/a"), "shows the past")
	wantText(t, m.ends(4, "shell", "--at=0x7", "get", "/app/a"), "NoNode")
	wantText(t, m.ends(1, "shell", "--at=0x99", "ls", "/"), "ends at 0xa")
	wantText(t, m.ends(1, "shell", "--at=2001-01-01T00:00:00Z", "ls", "/"), "the nearest is zxid 0x")
	wantText(t, m.ends(1, "shell", "--at=0x6", "-s", "localhost:1", "ls", "/"), "[at server]")
	unchanged()
}

func TestShellExportsALargePastTreeWhateverItsACLs(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	server := s.serve()
	w := server.writer()
	w.must(persistent("/app", ""))
	var last int64
	for i := range 300 {
		secret := acl.Entry{Perms: acl.All, Scheme: "ip", ID: "192.0.2.1"}
		last = w.must(creation(fmt.Sprint("/app/", i), strings.Repeat("x", 20_000), proto.Persistent, secret)).Zxid
	}
	server.stop(syscall.SIGTERM, 0)
	s.exits(0, "shell", fmt.Sprintf("--at=%#x", last), "export", "/app", "app.json")
	if n := strings.Count(s.read("app.json"), strings.Repeat("x", 20_000)); n != 300 {
		t.Errorf("the export has %d of the values", n)
	}
}

func TestServeAtIsFrozenAndOnLoopbackWhateverTheFileSays(t *testing.T) {
	m := newMistakenDelete(t)
	m.write("zoo.cfg", fmt.Sprintf("dataDir=data\nbucket.url=file://%s\nclientPortAddress=192.0.2.1\nadmin.serverAddress=192.0.2.1\n"+
		"audit.enable=true\naudit.file=audit.log\ninitLimit=5\nsyncLimit=5\nserver.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\n", m.path(defaultBucketDir)))
	unchanged := m.freeze(".")
	frozen := m.start("serve", "zoo.cfg", "--at=0x6", "-DclientPort=0", "-Dadmin.enableServer=true")
	if addr := frozen.addr(); !strings.HasPrefix(addr, "127.0.0.1:") {
		t.Errorf("it serves on %s", addr)
	}
	frozen.awaitLog(`url=http://127\.0\.0\.1:`)
	w := frozen.writer()
	w.must(proto.Request{Op: proto.OpSync, Path: "/"})
	w.wantContents("/app", beforeMishap+" /app/lock=")
	wantText(t, m.ends(1, "shell", "-s", frozen.addr(), "delete", "/app/a"), "NotReadOnly")
	frozen.stop(syscall.SIGTERM, 0)
	wantText(t, m.fails("serve", "zoo.cfg", "--at=0x99", "-DclientPort=0"), "ends at 0xa")
	unchanged()
}
