//go:build interop

package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/ledger"
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestApacheAndPaddockTakeTurnsOnOneDataDir(t *testing.T) {
	t.Parallel()
	for name, suffix := range map[string]string{"plain": "", "gz": ".gz", "snappy": ".snappy"} {
		t.Run(name, func(t *testing.T) {
			takeTurns(t, rig.Settings{"snapshot.compression.method": strings.TrimPrefix(suffix, ".")}, suffix)
		})
	}
	t.Run("with a bucket and a log folder", func(t *testing.T) {
		paddock := takeTurns(t, rig.Settings{"bucket.url": "file://" + t.TempDir(), "dataLogDir": t.TempDir()}, "")
		wantRestore(t, paddock)
	})
}

// takeTurns hands one directory back and forth under load, after a clean stop
// of each server and after a kill of each. It leaves Paddock running.
func takeTurns(t *testing.T, settings rig.Settings, snapshotSuffix string) *rig.Server {
	settings = treeSettings(settings)
	settings["dataDir"] = t.TempDir()
	apache, paddock := rig.NewApache(t, settings).Start(), rig.NewPaddock(t, settings)
	writes := ledger.New(t, apache.Dial())
	var sessions []proto.ConnectRequest

	from, to := apache, paddock
	for turn, killed := range []bool{false, false, true, true, true} {
		inherited, root := from.Files("snapshot.*"), fmt.Sprint("/turn", turn)
		writeVariety(t, connectZk(t, from.Addr), root)
		conn := from.Dial()
		mustDo(t, conn, proto.Request{Op: proto.OpCreate, Path: root + "/live", Mode: proto.Ephemeral, ACL: acl.Open.Entries()})
		if from == paddock {
			conn = handBackApachePassword(t, paddock, conn.Resume())
		}
		sessions = append(sessions, conn.Resume())
		want := readTree(t, from)
		writes.Start(from.Addr)
		writes.Await(500)
		awaitSnapshots(from, inherited, snapshotSuffix)

		if killed {
			from.Kill()
		} else if status := from.Stop(); from == paddock && status != 0 {
			t.Fatalf("turn %d: Paddock exited with %d", turn, status)
		}
		for _, path := range inherited { // So the next server cannot fall back on a snapshot of its own.
			if err := os.RemoveAll(path); err != nil {
				t.Fatal(err)
			}
		}
		writes.Stop()
		writes.Audit(to.Start().Dial())
		wantTree(t, to, want)
		wantSequenceGoesOn(t, connectZk(t, to.Addr), root)
		for i, hello := range sessions {
			wantSessionOwns(t, to, hello, fmt.Sprintf("/turn%d/live", i))
		}
		if to == apache {
			wantNoComplaints(t, apache)
		}
		from, to = to, from
	}
	return paddock
}

// handBackApachePassword is the manual's step before Apache takes over. The files that
// Apache then reads still hold the session's verifier.
func handBackApachePassword(t *testing.T, paddock *rig.Server, hello proto.ConnectRequest) *client.Conn {
	t.Helper()
	paddock.Stop()
	paddock.Settings["sessionPasswords"] = "apache"
	defer delete(paddock.Settings, "sessionPasswords")
	conn, err := client.Dial(t.Context(), paddock.Start().Addr, hello)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// awaitSnapshots waits for two new snapshots, as the second may be unfinished.
func awaitSnapshots(server *rig.Server, old []string, suffix string) {
	server.Await("new snapshots", func() error {
		fresh := slices.DeleteFunc(server.Files("snapshot.*"+suffix), func(path string) bool { return slices.Contains(old, path) })
		if len(fresh) < 2 {
			return fmt.Errorf("there are only %q", fresh)
		}
		return nil
	})
}

func wantSessionOwns(t *testing.T, server *rig.Server, hello proto.ConnectRequest, path string) {
	t.Helper()
	conn, err := client.Dial(t.Context(), server.Addr, hello)
	if err != nil {
		t.Fatalf("resume the owner of %s: %v", path, err)
	}
	defer conn.Close()
	if owned := mustDo(t, conn, proto.Request{Op: proto.OpGetEphemerals, Path: "/"}).Children; !slices.Equal(owned, []string{path}) {
		t.Errorf("the session owns %q, want %s", owned, path)
	}
}

// wantNoComplaints looks for what Apache only logs: a snapshot that it passed
// over, or a digest that differs from its own.
func wantNoComplaints(t *testing.T, apache *rig.Server) {
	t.Helper()
	if mismatches := apache.Metric("zk_digest_mismatches_count"); mismatches != "0" {
		t.Errorf("Apache found %s wrong digests", mismatches)
	}
	if log := apache.Output(); !strings.Contains(log, "Reading snapshot") || strings.Contains(log, "problem reading snap file") {
		t.Error("Apache did not read the newest snapshot")
	}
}
