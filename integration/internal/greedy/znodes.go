package greedy

import (
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// znodes are the children of one parent.
type znodes struct {
	count     int
	nameSize  int // At least.
	valueSize int
	mode      proto.CreateMode
}

func (z znodes) path(parent string, i int) string {
	return fmt.Sprintf("%s/%0*d", parent, z.nameSize, i)
}

// create makes parent and the children that it lacks. It uses multis, which are several times faster on Apache.
func (z znodes) create(session *client.Conn, parent string) error {
	if _, err := session.Do(create(parent)); err != nil {
		return err
	}
	if z.wantAll(session, parent) == nil {
		return nil
	}
	const multiSize, partOverhead, inFlight = 64 << 10, 64, 4
	perMulti := max(1, multiSize/(partOverhead+z.nameSize+z.valueSize))
	part := create(parent)
	part.Data, part.Mode = bench.NewValues(z.valueSize).Next(), z.mode
	if z.mode.IsTTL() {
		part.Op, part.TTLMs = proto.OpCreateTTL, (24 * time.Hour).Milliseconds()
	}
	var parts []proto.Request
	err := bench.Pipe(session, (z.count+perMulti-1)/perMulti, inFlight, func(multi int) proto.Request {
		parts = parts[:0]
		for i := multi * perMulti; i < min(z.count, (multi+1)*perMulti); i++ {
			part.Path = z.path(parent, i)
			parts = append(parts, part)
		}
		return proto.Request{Op: proto.OpMulti, Path: parent, Parts: parts}
	})
	if err != nil {
		return err
	}
	return z.wantAll(session, parent)
}

func (z znodes) wantAll(session *client.Conn, parent string) error {
	reply, err := session.Do(proto.Request{Op: proto.OpExists, Path: parent})
	if err == nil && (reply.Code != proto.OK || int(reply.Stat.NumChildren) < z.count) {
		return fmt.Errorf("%s has %d of %d children (%v)", parent, reply.Stat.NumChildren, z.count, reply.Code)
	}
	return err
}

// RemoveZnodes deletes all that a stopped client has left in the tree. It fails if that still grows.
func (c Client) RemoveZnodes(session *client.Conn) error { return removeTree(session, c.root()) }

// removeTree passes over znodes that vanish meanwhile, as ephemerals and TTL znodes do.
func removeTree(session *client.Conn, root string) error {
	listing, err := session.Do(proto.Request{Op: proto.OpGetChildren, Path: root})
	if err != nil {
		return err
	}
	var deletes []proto.Request
	for _, name := range listing.Children {
		deletes = append(deletes, remove(root+"/"+name))
	}
	replies, err := session.DoAll(deletes)
	if err != nil {
		return err
	}
	for i, reply := range replies {
		if reply.Code != proto.NotEmpty {
			continue
		}
		if err := removeTree(session, deletes[i].Path); err != nil {
			return err
		}
	}
	reply, err := session.Do(remove(root))
	if err == nil && reply.Code != proto.OK && reply.Code != proto.NoNode {
		return fmt.Errorf("%s is still there (%v)", root, reply.Code)
	}
	return err
}

func create(path string) proto.Request {
	return proto.Request{Op: proto.OpCreate, Path: path, ACL: acl.Open.Entries()}
}

func remove(path string) proto.Request {
	return proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion}
}

func set(path string, size int) proto.Request {
	return proto.Request{Op: proto.OpSetData, Path: path, Data: bench.NewValues(size).Next(), Version: proto.AnyVersion}
}

func get(path string) proto.Request { return proto.Request{Op: proto.OpGetData, Path: path} }
