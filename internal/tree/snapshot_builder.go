package tree

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"sync"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/snapshot"
)

const (
	batchBytes = 128 << 10
	// nodeBytes is about what a node takes in a batch, besides its path and data.
	nodeBytes = 100
	batches   = 4
)

// snapshotBuilder builds a tree on a goroutine of its own, while the caller's fetches,
// decompresses and checks the snapshot.
type snapshotBuilder struct {
	built
	lists map[int64]acl.List
	err   error

	filling     *batch
	full, empty chan *batch
	building    sync.WaitGroup
}

// built is a snapshot's tree, which has yet to be finished.
type built struct {
	*Builder
	newest     int64 // The latest zxid in any znode.
	lacksAnACL bool
}

type batch struct {
	nodes []snapshot.Node
	data  []byte
	size  int
}

func buildFrom(r io.Reader, c snapshot.Compression) (b built, trailer snapshot.Trailer, err error) {
	b, err = build(func(b *snapshotBuilder) (err error) {
		trailer, err = snapshot.Read(r, c, b.begin, b.queue)
		return err
	})
	return b, trailer, err
}

func build(read func(*snapshotBuilder) error) (built, error) {
	b := &snapshotBuilder{filling: newBatch(), full: make(chan *batch, batches), empty: make(chan *batch, batches)}
	for range batches - 1 {
		b.empty <- newBatch()
	}
	b.building.Go(b.addAll)
	err := read(b)
	b.full <- b.filling
	close(b.full)
	b.building.Wait()
	if err := cmp.Or(err, b.err); err != nil { // Damage to the file explains a misplaced node.
		return built{}, err
	}
	return b.built, b.settle()
}

// newBatch has data that is not nil, as a nil slice of it would read as null.
func newBatch() *batch { return &batch{data: []byte{}} }

func (b *snapshotBuilder) begin(h snapshot.Header) {
	b.Builder, b.lists = NewBuilder(h.Sessions), map[int64]acl.List{snapshot.OpenACL: acl.Open}
	b.tree.nodes.Unsettle()
	maps.Copy(b.tree.verifiers, h.Verifiers)
	for id, stored := range h.ACLs {
		entries := make([]acl.Entry, len(stored))
		for i := range stored {
			entries[i] = acl.Entry(stored[i])
		}
		b.lists[id] = acl.New(entries...)
	}
}

func (b *snapshotBuilder) queue(n snapshot.Node) error {
	next := b.filling
	if start := len(next.data); n.Data != nil {
		next.data = append(next.data, n.Data...)
		n.Data = next.data[start:]
	}
	next.nodes = append(next.nodes, n)
	next.size += nodeBytes + len(n.Path) + len(n.Data)
	if next.size >= batchBytes {
		b.full <- next
		b.filling = <-b.empty
	}
	return nil
}

func (b *snapshotBuilder) addAll() {
	for next := range b.full {
		for i := 0; i < len(next.nodes) && b.err == nil; i++ {
			b.err = b.add(&next.nodes[i])
		}
		*next = batch{nodes: next.nodes[:0], data: next.data[:0]}
		b.empty <- next
	}
}

func (b *snapshotBuilder) add(n *snapshot.Node) error {
	list, ok := b.lists[n.ACL]
	if !ok {
		list, b.lacksAnACL = acl.New(acl.Anyone(0)), true // Shut, until replay supplies the real one.
	}
	if n.Path != ConfigPath { // Its mzxid is a membership's version, which can be ahead of the tree.
		b.newest = max(b.newest, n.Stat.Mzxid, n.Stat.Pzxid)
	}
	if err := b.Add(n.Path, Stat(n.Stat), n.Data, list); !errors.Is(err, errNoParent) {
		return err
	}
	// A parent's Stat need not show its children: the snapshot may be fuzzy.
	if err := b.settle(); err != nil {
		return err
	}
	b.tree.nodes.Unsettle()
	return b.Add(n.Path, Stat(n.Stat), n.Data, list)
}

func (b *snapshotBuilder) settle() error {
	if path, ok := b.tree.nodes.Settle(); !ok {
		return appearsTwice(path)
	}
	return nil
}
