package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

func TestLogAndDiffFilterByAuthor(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	server := s.serve()
	ann, odd := server.writer("ann:secret"), server.writer("\x1b[2J b:secret", "secret")
	ann.must(persistent("/a", ""), persistent("/b", ""))
	odd.must(update("/b", "x"))
	ann.must(proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("root:secret")}, persistent("/a/c", ""))
	server.stop(syscall.SIGTERM, 0)

	for flags, want := range map[string]string{
		"--user=ann": "0x4 0x5 0x7", "--user=digest:root": "0x7", "--user=sasl:ann": "", "--user=secret": "",
		"--address=127.0.0.1": "0x4 0x5 0x6 0x7", "--address=127.9.9.9/8 --user=root": "0x7",
		"--address=::ffff:127.0.0.1": "0x4 0x5 0x6 0x7", "--address=10.0.0.0/8": "", "--address=[::1]": "",
	} {
		for _, source := range []string{"--timeline=1", "--data-dir=paddock-data"} {
			stdout, stderr := s.exits(0, append([]string{"log", source}, strings.Fields(flags)...)...)
			if got := zxidsIn(stdout); got != want || stderr != "" {
				t.Errorf("%s %s lists %q, want %q; %s", source, flags, got, want, stderr)
			}
		}
	}
	wantText(t, s.fails("log", "--address=127.0.0.1:2181"), "write an IP address with no port")
	wantText(t, s.succeeds("log", "--bursts"), "user=digest:ann session="+ann.session()+" created 1 znode under /a\n",
		"user=digest:ann user=digest:root session="+ann.session()+" created 1 znode under /a/c\n", `user="digest:\x1b[2J b" session=`)
	wantText(t, s.succeeds("log", "--bursts", "--json", "--user=root"), `"author":{"role":"client","address":"127.0.0.1","users":["digest:ann","digest:root"]}`)
	const byAnn = "created /a zxid=0x4 address=127.0.0.1 user=digest:ann\ncreated /a/c zxid=0x7 address=127.0.0.1 user=digest:ann user=digest:root\n" +
		"created /b zxid=0x5 address=127.0.0.1 user=digest:ann (others wrote to it too)\n"
	wantText(t, s.succeeds("diff", "--from=0x1"), `created /b zxid=0x6 address=127.0.0.1 user="digest:\x1b[2J b" (others wrote to it too)`)
	if got := s.succeeds("diff", "--from=0x1", "--user=ann"); got != byAnn {
		t.Errorf("diff lists:\n%s", got)
	}
	logs, _ := filepath.Glob(s.path("paddock-data/version-2/log.*"))
	wantNoText(t, s.read(strings.TrimPrefix(logs[0], s.dir)), "secret")
	wantNoText(t, s.succeeds("diff", "--from=0x1")+s.succeeds("diff", "--from=0x1", "--json")+s.succeeds("log", "--json"), "\x1b")
}

func TestAReaderThatStartsInsideASecondStillNamesTheAuthor(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	server := s.serve("-Dbucket.shipInterval=10ms", "-DsnapCount=2")
	w := server.writer("ann:secret")
	w.must(persistent("/a", ""))
	var first, last proto.Stat
	for i := 0; first.Mzxid == 0 || first.Mtime/1000 != last.Mtime/1000; i++ {
		first = w.must(update("/a", "first")).Stat
		s.awaitText(zxid.Hex(first.Mzxid), "log") // The next is then in another segment.
		last = w.must(update("/a", "second"), update("/a", "third"), update("/a", fmt.Sprint(i))).Stat
	}
	server.stop(syscall.SIGTERM, 0)
	const ann = "address=127.0.0.1 user=digest:ann"
	for _, source := range []string{"--timeline=1", "--data-dir=paddock-data"} {
		for _, from := range []string{"--from-zxid=" + zxid.Hex(last.Mzxid), fmt.Sprint("--from-time=@", last.Mtime)} {
			listing := s.succeeds("log", source, from)
			wantText(t, listing, ann)
			wantNoText(t, listing, "unknown")
		}
	}
	wantText(t, s.succeeds("diff", "--from", zxid.Hex(last.Mzxid-1)), ann)
}

func TestDiffNamesNobodyWhoseWriteAGapMayHaveFollowed(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, write := range []proto.Request{persistent("/a", ""), {Op: proto.OpSetACL, Path: "/a", Version: proto.AnyVersion, ACL: persistent("", "").ACL}} {
		server := s.serve()
		server.writer("ann:secret").must(write)
		server.stop(syscall.SIGTERM, 0)
	}
	s.succeeds("restore", "--yes")
	wantText(t, s.succeeds("diff", "--from=0x1"), "created /a zxid=", "user=digest:ann")
	segments, _ := filepath.Glob(s.path("paddock-bucket/1/logs/*"))
	must(t, os.Remove(segments[len(segments)-1]))
	if got := s.succeeds("diff", "--from=0x1"); got != "created /a by=unknown\n" {
		t.Errorf("got %q", got)
	}
	stdout, stderr := s.exits(0, "diff", "--from=0x1", "--user=ann")
	if wantText(t, stderr, "left out changes whose author is unknown", "count=1"); stdout != "" {
		t.Errorf("got %q", stdout)
	}
}

func TestTheEndOfASessionNamesWhoEndedIt(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	server := s.serve("-DtickTime=50", "-DmaxSessionTimeout=60000", "-DDigestAuthenticationProvider.superDigest=super:D/InIHSb7yEEbrWz8b9l71RjZJU=")
	closed, evicted := server.writer("ann:secret"), server.writer("bob:secret")
	silent, err := client.Dial(t.Context(), server.addr(), proto.ConnectRequest{TimeoutMs: 100})
	must(t, err)
	silent.Close()
	closed.must(proto.Request{Op: proto.OpCloseSession})
	evicted.must(creation("/lock", "", proto.Ephemeral))
	s.succeeds("session", "close", evicted.session(), "--server", server.addr(), "--auth", "digest:super:test")
	for _, want := range []string{
		"address=127.0.0.1 user=digest:ann session=" + closed.session() + " closeSession\n",
		"by=operator address=127.0.0.1 user=digest:super session=" + evicted.session() + " closeSession: delete /lock\n",
		"by=server session=" + zxid.Hex(silent.Handshake.Session) + " closeSession\n",
	} {
		s.awaitText(want, "log", "--data-dir=paddock-data")
	}
}
