package main

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	annsPassword = "ann:s3,cret"
	annsAuth     = "--auth=digest:" + annsPassword

	superPassword = "super:boss"
	superAuth     = "--auth=digest:" + superPassword
)

var annOnly = acl.Entry{Perms: acl.All, Scheme: "digest", ID: digestOf(annsPassword)}

func digestOf(password string) string {
	user, _, _ := strings.Cut(password, ":")
	return user + ":" + base64.StdEncoding.EncodeToString(new(sha1.Sum([]byte(password)))[:])
}

// liveServer is a running server, and a session of ann's.
type liveServer struct {
	*shell
	server *process
	ann    writer
}

func newLiveServer(t *testing.T) liveServer {
	t.Parallel()
	sh := newShell(t)
	server := sh.serve("-Dbucket.shipInterval=5ms", "-DextendedTypesEnabled=true", "-DDigestAuthenticationProvider.superDigest="+digestOf(superPassword))
	return liveServer{sh, server, server.writer(annsPassword)}
}

// ship makes writes, and returns the arguments that restore path to how they left it.
func (l liveServer) ship(path string, writes ...proto.Request) []string {
	l.t.Helper()
	last := fmt.Sprintf("%#x", l.ann.must(writes...).Zxid)
	l.awaitText(last, "log", "--from-zxid", last)
	return []string{"restore", "--yes", "--server", l.server.addr(), "--path", path, "--to-zxid", last}
}

func TestPathPutsASubtreeBackAndNamesWhatItCannot(t *testing.T) {
	l := newLiveServer(t)
	restore := l.ship("/top/app/",
		persistent("/top", "above"), persistent("/top/other", ""), persistent("/top/app", "v0"), update("/top/app", "v1"),
		creation("/top/app/job-", "", proto.PersistentSequential), creation("/top/app/job-", "kept", proto.PersistentSequential),
		deletion("/top/app/job-0000000000"), creation("/top/app/my lock", "", proto.Ephemeral),
		proto.Request{Op: proto.OpCreateContainer, Path: "/top/app/box", Mode: proto.Container, ACL: []acl.Entry{annOnly}},
		proto.Request{Op: proto.OpCreateTTL, Path: "/top/app/box/brief", Mode: proto.TTL, TTLMs: 3_600_000, ACL: acl.Open.Entries()},
		proto.Request{Op: proto.OpSetACL, Path: "/top/app/box/brief", ACL: []acl.Entry{acl.Anyone(acl.Read), annOnly}},
	)
	want, err := l.ann.Walk("/top/app")
	if err != nil {
		t.Fatal(err)
	}
	delete(want, "/top/app/my lock")
	for _, path := range []string{"/app/box/brief", "/app/box", "/app/my lock", "/app/job-0000000001", "/app", "/other", ""} {
		l.ann.must(deletion("/top" + path))
	}
	wantText(t, l.succeeds(append(restore, "--dry-run")...), "To create    5 znodes")

	stdout, stderr := l.exits(1, restore...)
	wantText(t, stdout, "/top/app/box/brief: NoAuth: give --auth", "Created 4 znodes")
	wantText(t, stderr, "1 znode could not be restored; to resume, run the restore again with --to-zxid "+restore[len(restore)-1])

	l.write("auth", "\ufeff# For the restore.\r\n\r\ndigest:"+annsPassword+"\r\n")
	stdout = l.succeeds(append(restore, "--auth-file=auth")...)
	wantText(t, stdout, "Created 1 znode ", `"/top/app/my lock" was an ephemeral of session `+l.ann.session(),
		"/top/app: version was 1, is 0\n", "/top/app/box/brief: ACL version was 1, is 0\n")
	wantNoText(t, stdout, "not the cluster", "/top/app/box:", "job-")
	got, err := l.ann.Walk("/top")
	if err != nil || len(got) != len(want)+1 || string(got["/top"].Data) != "above" {
		t.Fatalf("got %v, %v", got, err)
	}
	for path, node := range want {
		if node.Stat = got[path].Stat; !cmp.Equal(node, got[path]) {
			t.Errorf("%s is %+v, want %+v", path, got[path], node)
		}
	}
	l.awaitText("create /top/app/box/brief mode=ttl ttlMs=3600000", "log", "--from-zxid", fmt.Sprintf("%#x", got["/top"].Stat.Czxid))
	l.awaitText("create /top/app/box mode=container", "log", "--from-zxid", fmt.Sprintf("%#x", got["/top"].Stat.Czxid))

	// Without admin rights, a server hides the hash in brief's ACL. That is no difference.
	stdout = l.succeeds(restore...)
	wantText(t, stdout, "/top/app/box exists, and cannot be read", "Created 0 znodes")
	wantNoText(t, stdout, "differs")
}

func TestPathRestoresTheLargestValues(t *testing.T) {
	l := newLiveServer(t)
	fillsASet, fillsACreate := strings.Repeat("s", 0xfffff-len("/app/a")-20), strings.Repeat("c", 0xfffff-len("/app/b")-47)
	restore := l.ship("/app", persistent("/app", ""), persistent("/app/a", ""), update("/app/a", fillsASet), persistent("/app/b", fillsACreate))
	l.ann.must(deletion("/app/a"), deletion("/app/b"))

	stdout := l.succeeds(restore...)
	wantText(t, stdout, "Created 2 znodes")
	wantNoText(t, stdout, "version was")
	got, err := l.ann.Walk("/app")
	if err != nil || string(got["/app/a"].Data) != fillsASet || string(got["/app/b"].Data) != fillsACreate {
		t.Errorf("got %d and %d bytes, %v", len(got["/app/a"].Data), len(got["/app/b"].Data), err)
	}
}

func TestPathOverwritesOnlyOnRequest(t *testing.T) {
	l := newLiveServer(t)
	restore := l.ship("/", persistent("/app", "old"), creation("/app/secret", "old", proto.Persistent, annOnly), persistent("/app/seat", "old"))
	l.ann.must(update("/app", "new"), update("/app/secret", "new"), persistent("/app/extra", "new"),
		proto.Request{Op: proto.OpSetACL, Path: "/app/secret", ACL: acl.Open.Entries()},
		deletion("/app/seat"), creation("/app/seat", "new", proto.Ephemeral))

	wantText(t, l.succeeds(restore...), "/app differs in its data;", "/app/secret differs in its data and ACL;",
		"/app/seat is now a live session's ephemeral", "kept 3 that")
	l.ann.wantContents("/app", "/app=new /app/extra=new /app/seat=new /app/secret=new")

	// The old ACL shuts the restore out before the old secret can show under the open one.
	stdout, _ := l.exits(1, append(restore, "--overwrite")...)
	wantText(t, stdout, "/app/secret: NoAuth", "/app: version was 0, is 2")
	l.ann.wantContents("/app", "/app=old /app/extra=new /app/seat=new /app/secret=new")

	l.ann.must(deletion("/app/seat"))
	l.succeeds(append(restore, "--overwrite", annsAuth)...)
	l.ann.wantContents("/app", "/app=old /app/extra=new /app/seat=old /app/secret=old")
	if got := l.ann.must(proto.Request{Op: proto.OpGetACL, Path: "/app/secret"}).ACL; !slices.Equal(got, []acl.Entry{annOnly}) {
		t.Errorf("the ACL is %v", got)
	}
}

func TestPathOpensAZnodeOnlyOnceItsSecretIsGone(t *testing.T) {
	l := newLiveServer(t)
	readOnly := []acl.Entry{acl.Anyone(acl.Read | acl.Admin)}
	restore := l.ship("/app", creation("/app", "old", proto.Persistent, readOnly...))
	l.ann.must(proto.Request{Op: proto.OpSetACL, Path: "/app", ACL: []acl.Entry{annOnly}}, update("/app", "secret"))
	l.succeeds(append(restore, "--overwrite", annsAuth)...)
	l.server.writer().wantContents("/app", "/app=old")
}

func TestPathSparesWhatChangedWhileItAsked(t *testing.T) {
	l := newLiveServer(t)
	restore := l.ship("/app", persistent("/app", "old"), persistent("/app/a", "old"))
	l.ann.must(update("/app", "new"), deletion("/app/a"))
	answers, keyboard := io.Pipe()
	l.stdin = answers
	asking := l.start(append(restore, "--overwrite", "--yes=false")...)
	asking.awaitLog(`Go on\?`)
	l.ann.must(update("/app", "newer"), persistent("/app/a", "newer"))
	fmt.Fprintln(keyboard, "y")
	keyboard.Close()
	asking.wantExit(1)
	wantText(t, asking.stdout(), "/app: BadVersion: it changed after", "/app/a: NodeExists")
	l.ann.wantContents("/app", "/app=newer /app/a=newer")
}

// cutOff relays to addr, and drops a connection once its client has sent limit bytes.
func cutOff(t *testing.T, addr string, limit int64) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", addr)
			if err != nil {
				t.Error(err)
				return
			}
			relays.Go(func() { _, _ = io.Copy(near, far) })
			_, _ = io.CopyN(far, near, limit)
			near.Close()
			far.Close()
		}
	})
	return listener.Addr().String()
}

func TestPathResumesAfterALostConnection(t *testing.T) {
	l := newLiveServer(t)
	writes, deletes := []proto.Request{persistent("/app", "")}, []proto.Request{}
	for i := range 100 { // No two share a multi, so the first batch of writes is answered before the cut.
		path := fmt.Sprint("/app/", i)
		writes, deletes = append(writes, persistent(path, fmt.Sprintf("%135000d", i))), append(deletes, deletion(path))
	}
	restore := l.ship("/app", writes...)
	want := l.ann.contents("/app")
	l.ann.must(deletes...)

	_, said := l.exits(1, append(restore, "--server", cutOff(t, l.server.addr(), 10_000_000))...)
	wantText(t, said, "no reply about /app/", "to resume")
	if n := l.ann.must(proto.Request{Op: proto.OpExists, Path: "/app"}).Stat.NumChildren; n == 0 || n == 100 {
		t.Fatalf("%d znodes were made before the cut", n)
	}
	l.succeeds(append(restore, "--server", cutOff(t, l.server.addr(), 0)+","+l.server.addr())...)
	l.ann.wantContents("/app", want)
}

func TestPathRefusesWhatItCannotDo(t *testing.T) {
	l := newLiveServer(t)
	restore := l.ship("/app", persistent("/app", ""))
	l.write("bare", "hunter2\n")
	for flag, says := range map[string]string{
		"--path=/ap":                "/ap did not exist at 0x3; 'paddock log --path /ap'",
		"--path=/zookeeper/paddock": "belongs to the servers",
		"--auth=digest:hunter2":     "digest:user:password",
		"--auth=ann:hunter2":        "AuthFailed",
		"--auth-file=bare":          "bare, line 1",
		"--auth-file=absent":        "no such file",

		"--server=" + cutOff(t, l.server.addr(), 0): "no server gave a session",
	} {
		said := l.fails(append(restore, flag)...)
		wantText(t, said, says)
		wantNoText(t, said, "hunter2")
	}

	otherCluster := l.serve("-DdataDir=other", "-Dbucket.url=")
	host, port, _ := net.SplitHostPort(otherCluster.addr())
	wantText(t, l.fails("restore", "--path=/app", "--yes", "-DclientPortAddress="+host, "-DclientPort="+port), "not the cluster which shipped", "--server")
	wantText(t, l.succeeds("restore", "--path=/app", "--yes", "--server", otherCluster.addr()), "not the cluster which shipped", "Created 1 znode ")
	otherCluster.stop(syscall.SIGTERM, 0)
}
