package tree

import (
	"math"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// The built-in znodes.
const (
	SystemPath = "/zookeeper"
	QuotaPath  = SystemPath + "/quota"
	ConfigPath = SystemPath + "/config"
)

// MaxTTLMs is the longest time to live that fits beside its mark in Stat.Owner.
const MaxTTLMs = 1<<40 - 1

// MaxPackedData is the most data that shares its memory with other znodes'. To keep such data is to keep all of that.
const MaxPackedData = slab.MaxInline

const (
	containerMark int64 = math.MinInt64
	ttlMark       int64 = -1 << 56
	// ZooKeeper 3.5.3 marked a TTL node by the sign bit alone, with up to this time to live.
	maxTTLMs353 = 1<<60 - 1
)

// Stat is a znode's metadata as it is stored.
type Stat = slab.Stat

const (
	persistent slab.Kind = iota
	ephemeral
	container
	ttl
)

// Node is a copy of a znode. Its Data is never changed in place, so it can be shared.
type Node slab.Node

// IsEphemeral reports whether n goes with the session that is its Owner.
func (n *Node) IsEphemeral() bool { return n.Kind == ephemeral }

// Mode returns how a client would create a node like n.
func (n *Node) Mode() (mode proto.CreateMode, ttlMs int64) {
	switch n.Kind {
	case ephemeral:
		return proto.Ephemeral, 0
	case container:
		return proto.Container, 0
	case ttl:
		if ttlMs = n.Owner & MaxTTLMs; ttlMs != 0 { // Apache reads no more of 3.5.3's longer field.
			return proto.TTL, ttlMs
		}
	}
	return proto.Persistent, 0
}

// ContainerOwner is the Owner in a container's [Stat].
const ContainerOwner = containerMark

// TTLOwner returns the Owner in the [Stat] of a TTL node, whose ttlMs is at most [MaxTTLMs].
func TTLOwner(ttlMs int64) int64 { return ttlMark | ttlMs }

// ClientStat returns n's metadata as clients see it.
func (n *Node) ClientStat() proto.Stat {
	s := proto.Stat{
		Czxid: n.Czxid, Mzxid: n.Mzxid, Ctime: n.Ctime, Mtime: n.Mtime, Pzxid: n.Pzxid,
		Version:     n.Version,
		CVersion:    2*n.CVersion - n.Children, // Creates plus deletes.
		AVersion:    n.AVersion,
		DataLength:  int32(len(n.Data)),
		NumChildren: n.Children,
	}
	if n.Kind == ephemeral {
		s.EphemeralOwner = n.Owner
	}
	return s
}

// The rules below are shared by Tree and Outstanding, so that the two cannot disagree.

func newNode(h *txn.Header, c *txn.Change) Node {
	n := Node{
		Stat: Stat{Czxid: h.Zxid, Mzxid: h.Zxid, Pzxid: h.Zxid, Ctime: h.TimeMs, Mtime: h.TimeMs},
		Data: c.Data,
		ACL:  c.ACL,
	}
	switch {
	case c.Type == proto.OpCreateContainer:
		n.Kind, n.Owner = container, containerMark
	case c.Type == proto.OpCreateTTL:
		n.Kind, n.Owner = ttl, TTLOwner(c.TTLMs)
	case c.Ephemeral:
		n.Kind, n.Owner = ephemeral, h.Session
	}
	return n
}

// NextCVersion returns n's sequence counter after one more create. As in Apache,
// the counter stays at its limit once it is there.
func (n *Node) NextCVersion() int32 { return min(n.CVersion, math.MaxInt32-1) + 1 }

// noteCreate never moves back: a fuzzy snapshot may be ahead of the log, and at
// the limit, an Apache leader sends a counter that has overflowed.
func (n *Node) noteCreate(d *digest, path string, zxid int64, cversion int32) {
	if cversion == txn.NextCVersion {
		cversion = n.NextCVersion()
	}
	if was := n.Stat; cversion > n.CVersion {
		n.CVersion, n.Pzxid = cversion, zxid
		d.statChanged(path, n, &was)
	}
}

func (n *Node) noteDelete(d *digest, path string, zxid int64) {
	if was := n.Stat; zxid > n.Pzxid {
		n.Pzxid = zxid
		d.statChanged(path, n, &was)
	}
}

// setData returns how much the data has grown.
func (n *Node) setData(d *digest, path string, h *txn.Header, c *txn.Change) int64 {
	growth := len(c.Data) - len(n.Data)
	n.Data, n.Version, n.Mzxid, n.Mtime = c.Data, c.Version, h.Zxid, h.TimeMs
	d.contentChanged(path, n)
	return int64(growth)
}

func (n *Node) setACL(d *digest, path string, c *txn.Change) {
	was := n.Stat
	n.ACL, n.AVersion = c.ACL, c.Version
	d.statChanged(path, n, &was)
}

// Parent returns the path above path. The root's path comes back empty, which
// every lookup accepts.
func Parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

// key returns path as snapshots and digests spell it.
func key(path string) string {
	if path == "/" {
		return ""
	}
	return path
}
