package fromkeeper

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/keeper"
	"github.com/paddock-zk/paddock/internal/ratequota"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// keeperPath is where a server describes its features. An Apache that held a copy would claim ones that it lacks.
const keeperPath = "/keeper"

// serversPaths mean nothing to Keeper, which has them from the server that it replaced. Here they would take effect.
var serversPaths = []string{tree.ConfigPath, tree.QuotaPath, tree.IdentityPath, bucket.FlushPath, ratequota.Path}

// requestOverhead is more than a create or a transaction takes besides its path, data and ACL.
const requestOverhead = 128

// converter builds the tree, and tallies the znodes that deserve a word.
type converter struct {
	builder  *tree.UnorderedBuilder
	maxFrame int
	hasRoot  bool
	newest   int64 // The latest zxid in any znode.
	largest  int   // Of the requests that would write a znode.

	kept, containers, ttls, longTTLs  tally
	ephemerals, badNames, serversOwn  tally
	spentCounters, large              tally
	digestACLs, wakingACLs, inertACLs tally
}

func newConverter(maxFrame int) *converter {
	return &converter{builder: tree.NewUnorderedBuilder(), maxFrame: maxFrame}
}

func (c *converter) add(n *keeper.Node) error {
	c.newest = max(c.newest, n.Czxid, n.Mzxid, n.Pzxid)
	switch {
	case n.Path == keeperPath && len(n.Data) == 0:
	case isEphemeral(n):
		c.ephemerals.add(n.Path)
	case !tree.IsValidPath(n.Path) || tree.IsWithin(n.Path, keeperPath):
		c.badNames.add(n.Path)
	case tree.IsWithin(n.Path, tree.SystemPath) && slices.ContainsFunc(serversPaths, func(root string) bool { return tree.IsWithin(n.Path, root) }):
		c.serversOwn.add(n.Path)
	default:
		return c.keep(n)
	}
	return nil
}

func isEphemeral(n *keeper.Node) bool {
	return n.Owner != 0 && n.Owner != tree.ContainerOwner && n.Owner != tree.TTLOwner(n.Owner&tree.MaxTTLMs)
}

func (c *converter) keep(n *keeper.Node) error {
	c.kept.add(n.Path)
	c.checkACL(n)
	if size := len(n.Path) + len(n.Data) + n.ACL.Size() + requestOverhead; size > c.maxFrame {
		c.large.add(n.Path)
		c.largest = max(c.largest, size)
	}
	stat := tree.Stat{
		Czxid: n.Czxid, Mzxid: n.Mzxid, Pzxid: n.Pzxid, Ctime: n.Ctime, Mtime: n.Mtime,
		Version: n.Version, AVersion: n.AVersion, CVersion: c.counterOf(n), Owner: c.markOf(n),
	}
	path := n.Path
	if path == "/" {
		path, c.hasRoot = "", true
	}
	return damaged(c.builder.Add(path, stat, n.Data, n.ACL))
}

// counterOf relies on ZooKeeper's stored cversion being the number of the next sequential child.
func (c *converter) counterOf(n *keeper.Node) int32 {
	if n.Sequence < 0 || n.Sequence > math.MaxInt32 { // Before version 7, it wraps.
		c.spentCounters.add(n.Path)
		return math.MaxInt32
	}
	return int32(n.Sequence)
}

func (c *converter) markOf(n *keeper.Node) int64 {
	switch {
	case n.TTLMs != 0:
		if c.ttls.add(n.Path); n.TTLMs > tree.MaxTTLMs {
			c.longTTLs.add(n.Path)
		}
		return tree.TTLOwner(min(n.TTLMs, tree.MaxTTLMs))
	case n.Owner == tree.ContainerOwner:
		c.containers.add(n.Path)
	case n.Owner != 0:
		c.ttls.add(n.Path)
	}
	return n.Owner
}

func (c *converter) checkACL(n *keeper.Node) {
	if n.ACL == acl.Open {
		return
	}
	for entry := range n.ACL.All() {
		switch entry.Scheme {
		case "world":
		case "digest":
			c.digestACLs.add(n.Path)
		case "ip", "sasl", "x509": // Keeper's converter copies them from ZooKeeper.
			c.wakingACLs.add(n.Path)
		default:
			c.inertACLs.add(n.Path)
		}
	}
}

func (c *converter) finish(zxid int64) (*tree.Tree, error) {
	if !c.hasRoot {
		return nil, damaged(errors.New("it has no root"))
	}
	t, err := c.builder.Finish(max(zxid, c.newest))
	return t, damaged(err)
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", keeper.ErrDamaged, err)
}
