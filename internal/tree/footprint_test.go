package tree

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

func TestFootprintIsNearTheHeapThatZnodesTake(t *testing.T) {
	ops := map[proto.CreateMode]proto.Op{
		proto.Persistent: proto.OpCreate, proto.Ephemeral: proto.OpCreate, proto.Container: proto.OpCreateContainer, proto.TTL: proto.OpCreateTTL,
	}
	for _, c := range []struct {
		count, nameLength, dataLength int
		mode                          proto.CreateMode
		hasHadChildren                bool
	}{
		{30_000, 8, 0, proto.Persistent, true},
		{30_000, 8, 0, proto.Persistent, false},
		{45_000, 8, 100, proto.Persistent, false},
		{20_000, 200, 0, proto.Persistent, false},
		{5000, 8, 3000, proto.Persistent, false},
		{10, 8, 900_000, proto.Persistent, false},
		{30_000, 8, 0, proto.Ephemeral, false},
		{30_000, 8, 0, proto.Container, false},
		{45_000, 40, 0, proto.TTL, false},
	} {
		tree, data, estimate := New(), make([]byte, c.dataLength), 0
		parent := "/" + strings.Repeat("p", 50) // A znode holds its name, and not this.
		apply(tree, create(parent, ""))
		before := testkit.LiveHeap()
		for i := range c.count {
			change := createAs(ops[c.mode], fmt.Sprintf("%s/%0*d", parent, c.nameLength, i))
			change.Data, change.Ephemeral = data, c.mode.IsEphemeral()
			if estimate += Footprint(change.Path, len(data), c.mode, c.hasHadChildren); c.hasHadChildren {
				// Its first child would leave a dead record, and the estimate leaves out what awaits compaction.
				if err := (&Builder{tree: tree}).Add(change.Path, Stat{Ctime: 1 << 41, Mtime: 1 << 41, CVersion: 1}, data, change.ACL); err != nil {
					t.Fatal(err)
				}
				continue
			}
			tree.Apply(&txn.Txn{Header: txn.Header{Session: 1 << 56, Zxid: 1<<32 + int64(i), TimeMs: 1 << 40}, Change: change}, &Outcome{})
		}
		measured := testkit.LiveHeap() - before
		runtime.KeepAlive(tree)
		runtime.KeepAlive(data)
		if ratio := float64(estimate) / float64(measured); ratio < 0.85 || ratio > 1.15 {
			t.Errorf("%+v: each is estimated at %d bytes, and takes %d", c, estimate/c.count, measured/c.count)
		}
	}
}
