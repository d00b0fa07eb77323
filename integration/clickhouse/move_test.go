//go:build interop

package clickhouse

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestReplicasKeepEveryAcknowledgedRowThroughAMoveFromApacheAndAFailover(t *testing.T) {
	t.Parallel()
	const rowsBetween, rowsPerReplica = 10, 1_000_000
	// This ClickHouse resumes no session, and merges nothing until the one that it gave up has expired.
	e := rig.NewEnsemble(t, rig.Apache, 3, rig.Settings{"maxSessionTimeout": "5000"})
	e.Start(e.Members...)
	var replicas []*clickHouse
	var feeds []*rig.Feed
	for i := range 2 {
		db := startClickHouse(t, e.Servers()...)
		db.must(createTable + ", parts_to_delay_insert = 10000, parts_to_throw_insert = 10000")
		replicas, feeds = append(replicas, db), append(feeds, db.startInserts(i*rowsPerReplica))
	}
	awaitInserts := func() {
		for _, feed := range feeds {
			feed.Await(rowsBetween)
		}
	}

	awaitInserts()
	e.Migrate(rig.Paddock, func(m *rig.Member, kind rig.Kind) {
		e.Swap(m, kind)
		awaitInserts()
	})
	e.AwaitLeader().Kill()
	e.AwaitLeader()
	awaitInserts()
	for _, feed := range feeds {
		feed.Stop()
	}

	awaitEveryRow := func() {
		for _, db := range replicas {
			db.Await("every acknowledged row", func() error {
				rows := db.rows()
				return errors.Join(feeds[0].Audit(rows), feeds[1].Audit(rows))
			})
		}
	}
	awaitEveryRow()
	// A replica keeps an insert of unknown status for five minutes, or until a restart drops what the tree does not know.
	for _, db := range replicas {
		db.restart()
	}
	awaitEveryRow()
	testkit.Await(t, "the replicas to agree", func() error {
		if first, second := replicas[0].rows(), replicas[1].rows(); !slices.Equal(first, second) {
			return fmt.Errorf("they have %d rows and %d", len(first), len(second))
		}
		return nil
	})
}
