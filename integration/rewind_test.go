//go:build interop

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// accident is a recursive delete of /app, as an operator finds it in the bucket.
type accident struct {
	// before is the tree then, but with the sequence counters that a restore must give it.
	before znodes
	// lastGood is just before the first delete.
	lastGood bucket.Point
}

func dialAsSuperuser(t *testing.T, server *rig.Server) *client.Conn {
	conn := server.Dial()
	mustDo(t, conn, proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte(superuser)})
	return conn
}

// deleteApp does what zkCli's deleteall does, and then finds that with "paddock log".
func deleteApp(t *testing.T, server *rig.Server) accident {
	t.Helper()
	a, conn := accident{before: readTree(t, server)}, dialAsSuperuser(t, server)
	testkit.Await(t, "the next millisecond", isAfter(time.Now().Add(time.Millisecond)))
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(a.before.app()))) {
		mustDo(t, conn, proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion})
	}
	create(t, conn, fmt.Sprintf("/since-%x", conn.Handshake.Session), proto.Persistent)
	root := a.before["/"]
	root.Stat.CVersion += 2 // As for a child that came and went.
	a.before["/"] = root
	awaitShipped(t, server)

	listing := mustRun(t, server, "log", "--json", "--path=/app", "--type=delete", fmt.Sprintf("--session=%#x", conn.Handshake.Session))
	var first bucket.Point
	if err := json.Unmarshal([]byte(listing[strings.Index(listing, "{"):strings.Index(listing, "}]}")+3]), &first); err != nil {
		t.Fatalf("%v:\n%s", err, listing)
	}
	a.lastGood = bucket.Point{Zxid: first.Zxid - 1, Time: first.Time.Add(-time.Millisecond)}
	return a
}

func isAfter(moment time.Time) func() error {
	return func() error {
		if !time.Now().After(moment) {
			return os.ErrDeadlineExceeded
		}
		return nil
	}
}

func (a accident) byZxid() string { return "--to-zxid=" + a.lastGood.Zxid.String() }

func (a accident) byTime() string { return "--to-time=" + a.lastGood.Time.Format(time.RFC3339Nano) }

// app returns /app and all below it.
func (z znodes) app() znodes {
	part := maps.Clone(z)
	maps.DeleteFunc(part, func(path string, _ client.Node) bool { return !strings.HasPrefix(path+"/", "/app/") })
	return part
}

// forkedFrom returns the tree as the first fork after zxid leaves it.
func (z znodes) forkedFrom(tip bucket.Zxid) znodes {
	return z.withoutEphemerals(zxid.Make(zxid.Epoch(int64(tip))+1<<16, 0))
}

// cluster is a standalone server or an ensemble, that ships to MinIO.
type cluster struct {
	t       *testing.T
	servers []*rig.Server
}

func (c cluster) start() {
	c.t.Helper()
	for _, s := range c.servers {
		s.Launch()
	}
	for _, s := range c.servers {
		s.AwaitServing()
	}
}

// wipe loses every disk, but for the myid that belongs to a member's set-up.
func (c cluster) wipe() {
	c.t.Helper()
	for _, s := range c.servers {
		s.Kill()
	}
	for _, s := range c.servers {
		if err := os.RemoveAll(filepath.Join(s.DataDir(), "version-2")); err != nil {
			c.t.Fatal(err)
		}
	}
}

// awaitFork waits until every member serves a history that starts at base or later.
func (c cluster) awaitFork(base bucket.Zxid) {
	c.t.Helper()
	for _, s := range c.servers {
		s.Await("the restored tree", func() error {
			status, err := (&rig.Member{Server: s}).Status()
			if err == nil && status.Zxid < int64(base) {
				return fmt.Errorf("it is at %#x", status.Zxid)
			}
			return err
		})
	}
}

// wantCloneServes clones the running cluster for two voters and another bucket.
func (c cluster) wantCloneServes(store *rig.MinIO) {
	want, clone, bucket := readTree(c.t, c.servers[0]), cluster{t: c.t}, store.NewBucket(c.t)
	for _, m := range rig.NewEnsemble(c.t, rig.Paddock, 2, treeSettings(nil)).Members {
		store.Attach(bucket, m.Server)
		clone.servers = append(clone.servers, m.Server)
	}
	mustRun(c.t, clone.servers[0], "restore", "--help") // It writes the zoo.cfg.
	mustRun(c.t, c.servers[0], "restore", "--yes", "--clone", clone.servers[0].ConfigFile)
	clone.start()
	create(c.t, c.servers[0].Dial(), "/only-in-the-source", proto.Persistent)
	clone.wantTree(want)
}

func (c cluster) wantTree(want znodes) {
	c.t.Helper()
	for _, s := range c.servers {
		wantTree(c.t, s, want)
	}
}

// wantSurvivesAWipe also leaves the servers without sessions.
func (c cluster) wantSurvivesAWipe() {
	c.t.Helper()
	want, tip := readTree(c.t, c.servers[0]), awaitShipped(c.t, c.servers[0])
	c.wipe()
	c.start()
	c.wantTree(want.forkedFrom(tip))
}

func TestRecursiveDeleteIsUndone(t *testing.T) {
	t.Parallel()
	store := rig.StartMinIO(t)
	t.Run("standalone", func(t *testing.T) {
		undoDeletes(t, cluster{t, []*rig.Server{store.NewPaddock(t, treeSettings(nil))}})
	})
	t.Run("three members", func(t *testing.T) {
		c, bucket := cluster{t: t}, store.NewBucket(t)
		for _, m := range rig.NewEnsemble(t, rig.Paddock, 3, treeSettings(nil)).Members {
			store.Attach(bucket, m.Server)
			c.servers = append(c.servers, m.Server)
		}
		undoDeletes(t, c)

		t.Log("By zxid, with the members running.")
		a := deleteApp(t, c.servers[0])
		mustRun(t, c.servers[0], "restore", "--yes", a.byZxid())
		c.awaitFork(bucketStatus(t, c.servers[0]).Timeline.Base)
		c.wantTree(a.before)
		c.wantSurvivesAWipe()
		c.wantCloneServes(store)
	})
}

func undoDeletes(t *testing.T, c cluster) {
	c.start()
	server := c.servers[0]
	writeVariety(t, connectZk(t, server.Addr), "/app")

	t.Log("By zxid, with the servers stopped and their disks kept.")
	a, old := deleteApp(t, server), server.Dial()
	for _, s := range c.servers {
		s.Stop()
	}
	tip := bucketStatus(t, server).Tip.Zxid
	mustRun(t, server, "restore", "--yes", a.byZxid())
	c.start()
	c.wantTree(a.before.forkedFrom(tip))
	_, err := client.Dial(t.Context(), server.Addr, old.Resume())
	wantZkError(t, err, client.ErrSessionExpired)
	c.wantSurvivesAWipe()

	t.Log("By time, with the disks lost.")
	a = deleteApp(t, server)
	c.wipe()
	mustRun(t, server, "restore", "--yes", a.byTime())
	c.start()
	c.wantTree(a.before)
	c.wantSurvivesAWipe()
	wantSequenceGoesOn(t, connectZk(t, server.Addr), "/app")

	t.Log("By path, with the servers running.")
	a = deleteApp(t, server)
	report := mustRun(t, server, "restore", "--yes", a.byTime(), "--path=/app", "--auth=digest:"+superuser)
	wantContents(t, server, a.before, report)
	if len(readTree(t, server)) != len(a.before)+1 {
		t.Error("the write after the delete is gone")
	}
	c.wantSurvivesAWipe()
}

// wantContents checks /app's data, ACLs and sequence counters, and that report names each version that is not as it was.
func wantContents(t *testing.T, server *rig.Server, before znodes, report string) {
	t.Helper()
	got, want := readTree(t, server).app(), before.withoutEphemerals(0).app()
	if len(got) != len(want) {
		t.Errorf("%d znodes are back, of %d", len(got), len(want))
	}
	for path, was := range want {
		is := got[path]
		if !sameData(is.Data, was.Data) || !slices.Equal(is.ACL, was.ACL) {
			t.Errorf("%s has %.20q and %v, want %.20q and %v", path, is.Data, is.ACL, was.Data, was.ACL)
		}
		if is.Stat.SequenceCounter() != was.Stat.SequenceCounter() {
			t.Errorf("the sequence counter of %s is %d, want %d", path, is.Stat.SequenceCounter(), was.Stat.SequenceCounter())
		}
		lost := is.Stat.Version != was.Stat.Version || is.Stat.AVersion != was.Stat.AVersion
		if named := strings.Contains(report, "Not restored  "+path+": "); named != lost {
			t.Errorf("%s went from %+v to %+v; the report names it: %v", path, was.Stat, is.Stat, named)
		}
	}
}

func TestRestoredDirectoryTakesOldClientsBack(t *testing.T) {
	source := rig.StartMinIO(t).NewPaddock(t, treeSettings(nil)).Start()
	writeVariety(t, connectZk(t, source.Addr), "/app")
	targets := map[rig.Kind]*rig.Ensemble{}
	clients := map[rig.Kind]*oldClient{}
	for _, kind := range []rig.Kind{rig.Apache, rig.Paddock} {
		targets[kind] = rig.NewEnsemble(t, kind, 3, treeSettings(nil))
		clients[kind] = newOldClient(t, append(targets[kind].Addrs(), source.Addr))
	}
	a := deleteApp(t, source)
	for _, c := range clients { // They have seen history that the restore leaves behind.
		_, err := c.Set("/", nil, -1)
		wantZkError(t, err, nil)
	}
	source.Wipe()
	restored := t.TempDir()
	mustRun(t, source, "restore", "--yes", a.byZxid(), "--into", restored)

	for kind, e := range targets {
		t.Run(string(kind), func(t *testing.T) {
			for _, m := range e.Members {
				if err := os.CopyFS(m.DataDir(), os.DirFS(restored)); err != nil {
					t.Fatal(err)
				}
			}
			leader := e.Start(e.Members...)
			for _, m := range e.Members {
				wantTree(t, m.Server, a.before.forkedFrom(a.lastGood.Zxid))
			}
			clients[kind].wantExpiresAndCarriesOn(t)
			if kind == rig.Apache {
				wantNoComplaints(t, leader.Server)
				wantPathRestoreInto(t, source, leader.Server, a)
			}
			for _, m := range e.Members {
				m.Kill()
			}
		})
	}
}

func TestMembersRestoredToDifferentPointsComeToOneTree(t *testing.T) {
	t.Parallel()
	source := rig.NewPaddock(t, treeSettings(rig.Settings{"bucket.url": "file://" + t.TempDir()})).Start()
	var points []bucket.Zxid
	for _, path := range []string{"/a", "/b"} {
		create(t, source.Dial(), path, proto.Persistent)
		points = append(points, awaitShipped(t, source))
	}
	for _, kind := range []rig.Kind{rig.Apache, rig.Paddock} {
		e := rig.NewEnsemble(t, kind, len(points), treeSettings(nil))
		for i, m := range e.Members {
			mustRun(t, source, "restore", "--yes", "--to-zxid="+points[i].String(), "--into", m.DataDir())
		}
		e.Start(e.Members...)
		wantSameTrees(t, e)
	}
}

func wantPathRestoreInto(t *testing.T, source, target *rig.Server, a accident) {
	conn := dialAsSuperuser(t, target)
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(readTree(t, target).app()))) {
		mustDo(t, conn, proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion})
	}
	restore := []string{"restore", "--yes", a.byZxid(), "--path=/app", "--server=" + target.Addr}
	wantContents(t, target, a.before, mustRun(t, source, restore...))
	if listing := mustRun(t, source, "log", "--data-dir", target.DataDir(), "--path=/app/box"); !strings.Contains(listing, " create /app/box mode=container") {
		t.Errorf("the target's own log lists:\n%s", listing)
	}
	if again := mustRun(t, source, restore...); !strings.Contains(again, "Created 0 znodes") || strings.Contains(again, "differs") {
		t.Errorf("a second run says:\n%s", again)
	}
}

// oldClient is a real client whose session began before a restore.
type oldClient struct {
	*zk.Conn
	session int64
	expired chan struct{}
}

func newOldClient(t *testing.T, addrs []string) *oldClient {
	c := &oldClient{expired: make(chan struct{}, 1)}
	onEvent := zk.WithEventCallback(func(event zk.Event) {
		if event.State == zk.StateExpired && len(c.expired) == 0 {
			c.expired <- struct{}{}
		}
	})
	var err error
	c.Conn, _, err = zk.Connect(addrs, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)), onEvent)
	wantZkError(t, err, nil)
	t.Cleanup(c.Close)
	testkit.Await(t, "a session", func() error {
		_, _, err := c.Exists("/")
		return err
	})
	c.session = c.SessionID()
	return c
}

func (c *oldClient) wantExpiresAndCarriesOn(t *testing.T) {
	t.Helper()
	testkit.Await(t, "the old client to carry on", func() error {
		_, _, err := c.Exists("/app")
		return err
	})
	if len(c.expired) == 0 || c.SessionID() == c.session {
		t.Errorf("the client was not told that its session %#x had expired", c.session)
	}
	wantSequenceGoesOn(t, c.Conn, "/app")
}
