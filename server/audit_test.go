package server_test

import (
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

func TestAuditFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "audit.log")
	m := newMachine(t, withSASL(t, settings{"audit.enable": "true", "audit.file": file})).start()
	s := m.dialAs("ann")
	s.do(addAuthOf("digest", "eve\tresult=x\n:hunter2"))
	s.do(createAs(proto.EphemeralSequential, "/lock-"))
	s.do(proto.Request{Op: proto.OpMulti, Parts: []proto.Request{
		create("/a", "data"), {Op: proto.OpCheck, Path: "/a"}, setData("/a", "data"),
	}})
	s.do(getData("/a"))
	s.do(proto.Request{Op: proto.OpSetACL, Path: "/a", ACL: []acl.Entry{{Perms: acl.All, Scheme: "digest", ID: "bob:hash"}, acl.Anyone(acl.Read)}})
	s.expect(proto.NoAuth, setData("/a", ""))
	s.expect(proto.BadArguments, create("/b\nforged", ""))
	s.do(proto.Request{Op: proto.OpMulti, Parts: []proto.Request{create("/c", ""), deleteNode("/missing")}})
	s.do(deleteNode("/a"))
	s.do(proto.Request{Op: proto.OpCloseSession})
	m.stop()
	if newMachine(t, settings{"audit.enable": "true", "audit.file": file, "dataLogDir": file}).tryStart(t.Context()) == nil {
		t.Fatal("a server started with a file for its log directory")
	}

	text, readErr := os.ReadFile(file)
	account, err := user.Current()
	if readErr != nil || err != nil {
		t.Fatal(readErr, err)
	}
	var got []string
	for line := range strings.Lines(string(text)) {
		_, fields, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		got = append(got, strings.ReplaceAll(fields, "\t", " | "))
	}
	session, self := "session="+zxid.Hex(s.Resume().Session), "user="+account.Username+" | operation="
	ann := session + ` | user=127.0.0.1,ann,eve\tresult=x\n | ip=127.0.0.1 | operation=`
	want := []string{
		self + "serverStart | result=success",
		ann + "create | znode=/lock-0000000000 | znode_type=ephemeral_sequential | result=success",
		ann + "create | znode=/a | znode_type=persistent | result=success",
		ann + "setData | znode=/a | result=success",
		ann + "setAcl | znode=/a | acl=digest:bob:x:cdrwa,world:anyone:r | result=success",
		ann + "setData | znode=/a | result=failure",
		ann + `create | znode=/b\nforged | znode_type=persistent | result=failure`,
		ann + "multiOperation | result=failure",
		ann + "delete | znode=/a | result=success",
		session + " | " + self + "ephemeralZNodeDeletionOnSessionCloseOrExpire | znode=/lock-0000000000 | result=success",
		self + "serverStop | result=invoked",
		self + "serverStart | result=failure",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("audit log (-want +got):\n%s", diff)
	}
}

func TestWriteIsAuditedWhereItsClientIs(t *testing.T) {
	t.Parallel()
	leader, follower, _ := startTrio(t, settings{"audit.enable": "true"})
	s := follower.dial()
	s.do(create("/a", ""))
	s.expect(proto.NoAuth, create("/zookeeper/paddock", "")) // The follower refuses this one itself.
	follower.awaitLog("operation=create znode=/a znode_type=persistent result=success")
	follower.awaitLog("operation=create znode=/zookeeper/paddock znode_type=persistent result=failure")
	if log := leader.log.String(); strings.Contains(log, "operation=create") {
		t.Errorf("the leader audited it too:\n%s", log)
	}
}

func TestAuditEventsGoToTheLogWhileTheirDiskIsFull(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"audit.enable": "true", "audit.file": "/audit"})
	disk := m.onFaultyDisk()
	s := m.start().dial()
	disk.Before(func(step faultfs.Step) error {
		if step.Path == "/audit" {
			return syscall.ENOSPC
		}
		return nil
	})
	s.do(create("/while-full", ""))
	m.awaitLog("znode=/while-full")
	disk.Before(nil)
	s.do(create("/after", ""))
	m.stop()
	lines := string(versionDir{disk.Dir("/"), t}.read("audit"))
	if !regexp.MustCompile(`(?m)^[^\t]{24}\tsession=[^\n]*znode=/after`).MatchString(lines) || strings.Count(lines, "\n") != 4 {
		t.Errorf("the next event has no line of its own:\n%s", lines)
	}
}
