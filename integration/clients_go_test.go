//go:build interop

package integration

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestGoZookeeper(t *testing.T) {
	server := startForClients(t)
	open := zk.WorldACL(zk.PermAll)
	connect := func(t *testing.T) *zk.Conn { return connectZk(t, server.Addr) }
	create := func(t *testing.T, conn *zk.Conn, path string, flags int32) string {
		created, err := conn.Create(path, []byte("one"), flags, open)
		wantZkError(t, err, nil)
		return created
	}

	t.Run("znodes", func(t *testing.T) {
		conn := connect(t)
		create(t, conn, "/app", 0)
		create(t, conn, "/app/job-", zk.FlagSequence)
		_, err := conn.Set("/app", []byte("two"), 0)
		wantZkError(t, err, nil)
		_, err = conn.Set("/app", nil, 0)
		wantZkError(t, err, zk.ErrBadVersion)
		wantZkError(t, conn.Delete("/app", -1), zk.ErrNotEmpty)
		data, stat, err := conn.Get("/app")
		if err != nil || string(data) != "two" || stat.Version != 1 || stat.NumChildren != 1 {
			t.Errorf("Get = %q, %+v, %v", data, stat, err)
		}
		if children, _, err := conn.Children("/app"); !slices.Equal(children, []string{"job-0000000000"}) {
			t.Errorf("Children = %q, %v", children, err)
		}
	})

	t.Run("multi", func(t *testing.T) {
		conn, creation := connect(t), &zk.CreateRequest{Path: "/multi", Acl: open}
		_, err := conn.Multi(creation, &zk.CheckVersionRequest{Path: "/multi", Version: 1})
		wantZkError(t, err, zk.ErrBadVersion)
		results, err := conn.Multi(creation, &zk.SetDataRequest{Path: "/multi"})
		if err != nil || results[0].String != "/multi" || results[1].Stat.Version != 1 {
			t.Errorf("Multi = %+v, %v", results, err)
		}
	})

	t.Run("ACL", func(t *testing.T) {
		conn := connect(t)
		_, err := conn.Create("/secret", nil, 0, zk.DigestACL(zk.PermAll, "ann", "secret"))
		wantZkError(t, err, nil)
		_, _, err = conn.Get("/secret")
		wantZkError(t, err, zk.ErrNoAuth)
		wantZkError(t, conn.AddAuth("digest", []byte("ann:secret")), nil)
		_, _, err = conn.Get("/secret")
		wantZkError(t, err, nil)
	})

	t.Run("lock", func(t *testing.T) {
		const clients, turns = 4, 10
		conn := connect(t)
		create(t, conn, "/counter", 0)
		var group errgroup.Group
		for range clients {
			conn := connect(t)
			group.Go(func() (err error) {
				lock := zk.NewLock(conn, "/lock", open)
				for i := 0; i < turns && err == nil; i++ {
					if err = lock.Lock(); err == nil {
						err = errors.Join(setUnraced(conn, "/counter"), lock.Unlock())
					}
				}
				return err
			})
		}
		wantZkError(t, group.Wait(), nil)
		if _, stat, err := conn.Get("/counter"); err != nil || stat.Version != clients*turns {
			t.Errorf("Get = %+v, %v", stat, err)
		}
	})

	t.Run("session and watch survive a restart", func(t *testing.T) {
		owner, watcher := connect(t), connect(t)
		create(t, owner, "/live", zk.FlagEphemeral)
		session := owner.SessionID()
		_, _, events, err := watcher.GetW("/live")
		wantZkError(t, err, nil)

		server.Kill()
		server.Start()
		testkit.Await(t, "the owner to reconnect", func() error { _, err := owner.Sync("/"); return err })
		if _, stat, err := owner.Get("/live"); err != nil || stat.EphemeralOwner != session || owner.SessionID() != session {
			t.Fatalf("session %#x became %#x; Get = %+v, %v", session, owner.SessionID(), stat, err)
		}
		owner.Close()
		select {
		case event := <-events:
			if event.Type != zk.EventNodeDeleted || event.Path != "/live" {
				t.Errorf("got %+v", event)
			}
		case <-time.After(testkit.Patience):
			t.Error("the watch never fired")
		}
	})
}

// setUnraced fails if someone else writes path between its read and its write.
func setUnraced(conn *zk.Conn, path string) error {
	_, stat, err := conn.Get(path)
	if err == nil {
		_, err = conn.Set(path, nil, stat.Version)
	}
	return err
}
