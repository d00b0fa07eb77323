//go:build interop

package clickhouse

import (
	"flag"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

var durability = flag.String("durability", "sync", "bucket.durability when the disks are wiped; async loses rows")

// At its start, ClickHouse detaches each part that the tree does not know.
func TestTableKeepsEveryAcknowledgedRowThoughEveryDiskIsWiped(t *testing.T) {
	const wipes, rowsBetween = 2, 20
	store := rig.StartMinIO(t)
	settings := rig.Settings{"tickTime": "200", "maxSessionTimeout": "30000", "bucket.durability": *durability, "bucket.heartbeat": "500ms"}
	for name, count := range map[string]int{"standalone": 1, "ensemble": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := store.NewDisposable(t, count, settings)
			servers.Start()
			db := startClickHouse(t, servers...)
			db.must(createTable + ", replicated_max_ratio_of_wrong_parts = 1") // Or else a great loss keeps ClickHouse from starting.

			rows := db.startInserts(0)
			rows.Await(1)
			run(t, servers[0], "bucket", "flush") // So that async loses rows, and not the table.
			rows.Await(rowsBetween)
			for range wipes {
				servers.Wipe()
				servers.Start()
				rows.Await(rowsBetween)
			}
			rows.Stop()

			db.restart()
			check(t, rows.Audit(db.rows()))
		})
	}
}
