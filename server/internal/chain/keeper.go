package chain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file offers ClickHouse Keeper's extensions. ClickHouse asks for them with its first
// request, and never again. Only a connection that has asked sees anything under /keeper.

// dialect is a client's. It is used under the state's lock.
type dialect struct {
	hasBegun     bool // It has made a request that does more than keep its session.
	speaksKeeper bool
	told         proto.Features // What was on offer when it began.
	// mayBeClickHouse is true of a client that would take a read-only server, as ClickHouse always says.
	mayBeClickHouse bool
}

// Features returns the extensions that are on offer. If they have changed, it ends the connections that were told otherwise.
func (c *Chain) Features() proto.Features {
	if features := c.term().possibleFeatures(); features == c.offered() {
		return features
	}
	c.state.Lock()
	features := c.term().possibleFeatures()
	old := proto.Features(c.features.Swap(uint32(features)))
	if c.state.Unlock(); old == features {
		return features
	}
	var ended int
	for client := range c.Activities() {
		if c.endIfMisinformed(client) {
			ended++
		}
		c.betweenSteps()
	}
	if ended > 0 {
		c.log.Info("closing ClickHouse's connections, as the members now differ in what they can run",
			"connections", ended, "writeExtensions", features.Has(proto.WriteFeatures))
	}
	return features
}

func (c *Chain) endIfMisinformed(client *Client) bool {
	c.state.Lock()
	defer c.state.Unlock()
	if client.detached || !client.speaksKeeper || client.told == c.offered() {
		return false
	}
	c.disconnect(client.Session)
	return true
}

func (c *Chain) offered() proto.Features { return proto.Features(c.features.Load()) }

func (t *Term) possibleFeatures() proto.Features {
	if t.hold.Load() != nil { // The term may not be set up yet.
		return t.offered()
	}
	if t.IsReadOnly() || t.leaderIsPlain || t.AllVotersRunExtensions != nil && !t.AllVotersRunExtensions() {
		return proto.ReadFeatures
	}
	return proto.ReadFeatures | proto.WriteFeatures
}

func (next *request) asksForFeatures() bool {
	return next.Op == proto.OpGetData && (isKeeperProbe(next.Path) || next.Path == proto.FeaturesPath)
}

func isKeeperProbe(path string) bool {
	return path == proto.KeeperFeaturesPath || path == proto.KeeperAPIVersionPath
}

// begin takes a connection's first request. ClickHouse must not believe flags that
// were copied from a Keeper, and any other client must get what it has stored there.
func (c *Client) begin(first *request) {
	c.hasBegun, c.told = true, c.chain.offered()
	c.speaksKeeper = first.Op == proto.OpGetData && isKeeperProbe(first.Path) && !first.Watch &&
		(c.mayBeClickHouse || c.chain.tree.Get(first.Path) == nil)
}

// findUnstored completes f if req reads one of the znodes that are in no tree.
func (c *Client) findUnstored(req *proto.Request, f *finding) {
	if req.Op != proto.OpGetData && req.Op != proto.OpExists || f.code != proto.NoNode && !isKeeperProbe(req.Path) ||
		!c.speaksKeeper && req.Path != proto.FeaturesPath {
		return
	}
	var data []byte
	switch req.Path {
	case proto.FeaturesPath, proto.KeeperFeaturesPath:
		data = c.chain.offered().Flags()
	case proto.KeeperAPIVersionPath:
		data = []byte(proto.KeeperAPIVersion)
	case "/keeper/max_request_size":
		data = []byte(strconv.Itoa(c.chain.cfg.Network.MaxFrame))
	case "/keeper/config": // It tells what that znode does, and so only those who may read it.
		var config tree.Node
		if f.code = c.lookUp(tree.ConfigPath, acl.Read, &config); f.code != proto.OK {
			return
		}
		data = keeperConfig(config.Data)
	default:
		return
	}
	f.code, f.node = proto.OK, tree.Node{Data: data}
}

// keeperConfig lists a membership as Keeper does. A standalone server has none.
func keeperConfig(text []byte) []byte {
	membership, _ := ensemble.ParseMembership(string(text))
	lines := make([]string, len(membership.Members))
	for i, m := range membership.Members {
		role := "participant"
		if m.Observer {
			role = "learner"
		}
		lines[i] = fmt.Sprintf("server.%d=%s:%d;%s;1", m.ID, m.Host, m.QuorumPort, role)
	}
	return []byte(strings.Join(lines, "\n"))
}

func (c *Client) countExtensions(done *request) {
	counts := &c.chain.metrics.ExtensionCalls
	if done.Op == proto.OpMultiRead {
		counts.For(done.Op.Call()).Add(1)
	}
	for req := range done.Operations(done.size) {
		if req.Op.IsExtension() {
			counts.For(req.Op.Call()).Add(1)
		}
	}
}
