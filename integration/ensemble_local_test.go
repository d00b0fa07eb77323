//go:build interop

package integration

import (
	"errors"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestLocalSessionsInAMixedEnsemble(t *testing.T) {
	for name, kinds := range pairings {
		if kinds.leader == kinds.learner {
			continue
		}
		t.Run(name, func(t *testing.T) {
			e := rig.NewEnsemble(t, kinds.learner, 2, rig.Settings{"localSessionsEnabled": "true", "localSessionsUpgradingEnabled": "true"})
			follower, leader := e.Members[0], e.Members[1]
			if leader.Kind = kinds.leader; e.Start(e.Members...) != leader {
				t.Fatalf("%s does not lead", leader)
			}
			checkLocalSession(t, follower, leader)
			checkLocalSession(t, leader, follower)
		})
	}
}

func checkLocalSession(t *testing.T, home, other *rig.Member) {
	t.Helper()
	conn, path := home.Dial(), "/"+string(home.Kind)
	create(t, conn, path, proto.Persistent)
	if _, err := client.Dial(t.Context(), other.Addr, conn.Resume()); !errors.Is(err, client.ErrSessionExpired) {
		t.Fatalf("%s answers %v for a session that is local to %s", other, err, home)
	}
	create(t, conn, path+"/e", proto.Ephemeral)
	moved := moveSession(t, conn, other)
	mustDo(t, moved, proto.Request{Op: proto.OpSync, Path: "/"})
	if owner := mustDo(t, moved, proto.Request{Op: proto.OpExists, Path: path + "/e"}).Stat.EphemeralOwner; owner != conn.Handshake.Session {
		t.Fatalf("the owner is %#x, want %#x", owner, conn.Handshake.Session)
	}
	mustDo(t, moved, proto.Request{Op: proto.OpCloseSession})
	// It fails if the ephemeral has outlived its session.
	mustDo(t, home.Dial(), proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion})
}
