//go:build interop

package integration

import (
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/ledger"
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/vfs"
)

var (
	crashSeed  = flag.Uint64("crash.seed", 1, "seed of the moments in TestKillsUnderLoadLoseNoAcknowledgedWrite")
	crashKills = flag.Int("crash.kills", 40, "how often it kills each server under load")
)

func TestKillsUnderLoadLoseNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	t.Run("no bucket", func(t *testing.T) {
		killUnderLoad(t, rig.NewPaddock(t, treeSettings(nil)))
	})
	t.Run("separate log folder, snappy, rolls by size", func(t *testing.T) {
		killUnderLoad(t, rig.NewPaddock(t, treeSettings(rig.Settings{
			"dataLogDir": t.TempDir(), "snapshot.compression.method": "snappy",
			"snapCount": "500", "txnLogSizeLimitInKb": "16", "autopurge.purgeInterval": "1",
		})))
	})
	t.Run("the bucket misses nothing either", func(t *testing.T) {
		server := rig.NewPaddock(t, treeSettings(rig.Settings{"bucket.url": "file://" + t.TempDir()}))
		writes := killUnderLoad(t, server)
		awaitShipped(t, server)
		if ranges := bucketStatus(t, server).Restorable; len(ranges) != 1 {
			t.Errorf("the kills left a gap: %+v", ranges)
		}
		server.Wipe()
		writes.Audit(server.Start().Dial())
	})
}

// killUnderLoad leaves server running, and the ledger stopped.
func killUnderLoad(t *testing.T, server *rig.Server) *ledger.Ledger {
	server.Start()
	writeVariety(t, connectZk(t, server.Addr), "/still")
	writes := ledger.New(t, server.Dial())
	still := readTree(t, server)
	writes.Start(server.Addr)

	random := rand.New(rand.NewPCG(*crashSeed, 0))
	var kills, inSnapshots, inStarts int
	for ; kills < *crashKills || inSnapshots == 0; kills++ {
		if kills > 10**crashKills {
			t.Fatalf("none of %d kills met a snapshot", kills)
		}
		writes.Await(1 + random.IntN(1000))
		server.Kill()
		wantLogHeaders(t, server)
		if len(server.Files(vfs.TempPrefix+"snapshot*")) > 0 {
			inSnapshots++
		}
		if random.IntN(4) == 0 {
			server.Launch()
			time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond)))) // About as long as a start takes.
			server.Kill()
			inStarts++
		}
		server.Start()
	}
	writes.Audit(server.Dial())
	wantTree(t, server, still)
	t.Logf("seed %d: %d writes acknowledged; %d kills under load, %d of them in a snapshot, and %d more just after a launch",
		*crashSeed, writes.Acknowledged(), kills, inSnapshots, inStarts)
	return writes
}

// wantLogHeaders looks for what would stop Apache, which Paddock itself could repair.
func wantLogHeaders(t *testing.T, server *rig.Server) {
	t.Helper()
	for _, path := range server.Files("log.*") {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		magic, err := io.ReadAll(io.LimitReader(file, 4))
		file.Close()
		if string(magic) != "ZKLG" {
			t.Fatalf("a kill left %s with no header: %q, %v", path, magic, err)
		}
	}
}
