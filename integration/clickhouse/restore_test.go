//go:build interop

package clickhouse

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	tablePath = "/clickhouse/tables/events"
	// Old parts go at once, so that a repeated block number falls inside a merged part.
	createTable = `CREATE TABLE events (n UInt32) ENGINE = ReplicatedMergeTree('` + tablePath + `', '{replica}') ORDER BY n
		SETTINGS old_parts_lifetime = 1, cleanup_delay_period = 1, cleanup_delay_period_random_add = 0`
)

func TestTableKeepsEveryInsertAfterItsZnodesAreRestored(t *testing.T) {
	for name, auth := range map[string]string{"superuser": "digest:super:secret", "ordinary user": "digest:ann:secret"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			paddock := rig.NewPaddock(t, rig.Settings{
				"bucket.url": "file://" + t.TempDir(), "bucket.shipInterval": "20ms",
				"DigestAuthenticationProvider.superDigest": zk.DigestACL(zk.PermAll, "super", "secret")[0].ID,
			}).Start()
			db := startClickHouse(t, paddock)
			db.must(createTable)
			db.insert(0, 220)
			db.awaitOnePart()

			lastGood := deleteTable(paddock)
			run(t, paddock, "bucket", "flush")
			run(t, paddock, "restore", "--yes", "--path", tablePath, "--to-zxid", fmt.Sprintf("%#x", lastGood), "--auth", auth)

			db.restart() // It must make its ephemerals again.
			db.insert(220, 300)
			db.awaitOnePart()
			db.await("SELECT count(), uniqExact(n) FROM events", "300\t300")
		})
	}
}

func run(t *testing.T, paddock *rig.Server, args ...string) {
	t.Helper()
	if output, err := paddock.Command(args...); err != nil {
		t.Fatalf("%q: %v\n%s", args, err, output)
	}
}

// deleteTable deletes the table's znodes under the running ClickHouse, and returns the zxid before that.
func deleteTable(paddock *rig.Server) (lastGood int64) {
	conn := paddock.Dial()
	paddock.Await("a moment in which the table's znodes stand still", func() error {
		znodes, err := conn.Walk(tablePath)
		if err != nil {
			return err
		}
		deleteAll := proto.Request{Op: proto.OpMulti}
		for _, path := range slices.Backward(slices.Sorted(maps.Keys(znodes))) {
			deleteAll.Parts = append(deleteAll.Parts, proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion})
		}
		reply, err := conn.Do(deleteAll)
		if part, code := reply.Refusal(deleteAll); code != proto.OK {
			return fmt.Errorf("%s: %v", part.Path, code)
		}
		lastGood = reply.Zxid - 1
		return err
	})
	return lastGood
}

// insert adds rows one by one, so that each takes a block number.
func (c *clickHouse) insert(from, to int) {
	c.t.Helper()
	for n := from; n < to; n++ {
		c.must(fmt.Sprintf("INSERT INTO events VALUES (%d)", n))
	}
}

func (c *clickHouse) awaitOnePart() {
	c.t.Helper()
	c.Await("one part to replace all others", func() error {
		c.must("OPTIMIZE TABLE events")
		parts, err := c.query("SELECT count() FROM system.parts WHERE table = 'events'")
		if err == nil && parts != "1" {
			return fmt.Errorf("there are %s", parts)
		}
		return err
	})
}
