//go:build interop

package integration

import (
	"net/http"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

func TestSnapshotsOverHTTPGoToAndFromApache(t *testing.T) {
	t.Parallel()
	apache, paddock := withAdminPort(t, rig.NewApache(t, treeSettings(nil))), withAdminPort(t, rig.NewPaddock(t, treeSettings(nil)))
	apache.ApacheRelease = rig.Apache39 // 3.8.0 has neither command.
	apache.Start()
	paddock.Start()
	for _, turn := range []struct {
		root     string
		from, to adminSubject
	}{{"/apache", apache, paddock}, {"/paddock", paddock, apache}} {
		conn := connectZk(t, turn.from.Addr)
		writeVariety(t, conn, turn.root)
		conn.Close() // Paddock restores no sessions.
		want := readTree(t, turn.from.Server)
		status, snapshot := turn.from.request(http.MethodGet, "/snapshot", nil)
		if status != http.StatusOK {
			t.Fatalf("the snapshot with %s got %d: %s", turn.root, status, snapshot)
		}
		if status, answer := turn.to.request(http.MethodPost, "/restore", snapshot); status != http.StatusOK {
			t.Fatalf("the restore of %s got %d: %s", turn.root, status, answer)
		}
		turn.to.AwaitServing()
		wantTree(t, turn.to.Server, want)
	}
}
