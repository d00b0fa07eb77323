//go:build interop

package integration

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const opUnknown proto.Op = 99

var (
	multiOps = []proto.Op{
		proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL,
		proto.OpDelete, proto.OpSetData, proto.OpCheck,
	}
	multiReadOps = []proto.Op{proto.OpGetData, proto.OpGetChildren}

	// singleOps repeats an opcode to give it weight.
	singleOps = slices.Concat(
		slices.Repeat([]proto.Op{proto.OpCreate, proto.OpDelete, proto.OpSetData, proto.OpMulti}, 8),
		slices.Repeat([]proto.Op{
			proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL, proto.OpSetACL,
			proto.OpExists, proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2,
		}, 4),
		slices.Repeat([]proto.Op{proto.OpGetACL, proto.OpMultiRead, proto.OpAddWatch}, 2),
		[]proto.Op{
			proto.OpSync, proto.OpPing, proto.OpWhoAmI, proto.OpGetEphemerals, proto.OpGetAllChildrenNumber,
			proto.OpSetWatches, proto.OpRemoveWatches, proto.OpReconfig, proto.OpDeleteContainer,
		},
	)
)

// generator makes requests that often collide.
type generator struct {
	*rand.Rand
	is38        bool     // Whether the requests go to Apache 3.8.0.
	toFollowers bool     // Whether each server follows a leader of the other kind.
	count       int      // Of random requests so far.
	known       []string // Paths that probably exist.
	lastZxid    int64
	// Apache's answer to some requests depends on whether earlier ones are still in flight.
	pipelining bool
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// learn notes what a reply says of the tree.
func (g *generator) learn(req proto.Request, reply client.Reply) {
	g.lastZxid = max(g.lastZxid, reply.Zxid)
	switch {
	case reply.Code != proto.OK || reply.Op == proto.OpError:
	case reply.Op.IsCreate() && !strings.HasPrefix(reply.Path, "/zookeeper"):
		g.known = append(g.known, reply.Path)
	case reply.Op == proto.OpDelete, reply.Op == proto.OpDeleteContainer:
		g.known = slices.DeleteFunc(g.known, func(path string) bool { return path == req.Path })
	}
	for i, part := range reply.Parts {
		g.learn(req.Parts[i], part)
	}
}

// freshStart returns the creates that set up an empty tree.
func (g *generator) freshStart() []fuzzedRequest {
	g.known = nil
	var creates []fuzzedRequest
	for _, path := range []string{openArea, guardedArea, quotaArea, quotaRoot + quotaArea, quotaRoot + quotaArea + "/a"} {
		creates = append(creates, wholeRequest(proto.Request{Op: proto.OpCreate, Path: path, ACL: acl.Open.Entries()}))
	}
	return creates
}

// next returns a request that leaves the connection open.
func (g *generator) next(v *connModel) fuzzedRequest {
	g.count++
	if !g.pipelining && g.chance(4) {
		return wholeRequest(g.quota())
	}
	req := wholeRequest(g.fill(v, pick(g, singleOps...)))
	switch size := req.bodySize(); {
	case size > 0 && g.mayGarble(req.Op) && g.chance(3):
		req.cut = 1 + g.IntN(size)
	case g.chance(2):
		req.extra = jute.AppendInt64(nil, g.Int64())
	}
	return req
}

// mayGarble leaves out the writes that get a zxid of their own from only one side if they cannot be decoded.
func (g *generator) mayGarble(op proto.Op) bool {
	switch {
	case !op.IsWrite():
		return true
	case g.toFollowers: // Paddock's refuses it by itself, with no zxid.
		return false
	case g.is38:
		return op != proto.OpReconfig && op != proto.OpDeleteContainer
	}
	return op == proto.OpMulti
}

func (g *generator) burst(v *connModel) []fuzzedRequest {
	g.pipelining = true
	defer func() { g.pipelining = false }()
	reqs := make([]fuzzedRequest, 2+g.IntN(30))
	for i := range reqs {
		reqs[i] = g.next(v)
	}
	return reqs
}

// fatal returns a request that ends the connection but not the session.
func (g *generator) fatal() fuzzedRequest {
	g.count++
	if !g.is38 && g.chance(15) { // 3.8: check outside a multi.
		return wholeRequest(proto.Request{Op: proto.OpCheck, Path: g.path(), Version: g.version()})
	}
	return pick(g,
		wholeRequest(proto.Request{Op: opUnknown}),
		wholeRequest(proto.Request{Op: pick[proto.Op](g, proto.OpError, 0, 10, 23, 108)}),
		wholeRequest(proto.Request{Op: proto.OpAuth, Path: pick(g, "world", "auth", "super", "x509", ""), Data: []byte("a:b")}),
		fuzzedRequest{Request: proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("a:b")}, cut: 1},
		fuzzedRequest{Request: proto.Request{Op: proto.OpPing}, cut: 1 + g.IntN(proto.RequestHeaderSize)},
	)
}

func (g *generator) fill(v *connModel, op proto.Op) proto.Request {
	req := proto.Request{Op: op}
	switch op {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		return g.create(op)
	case proto.OpDelete, proto.OpCheck:
		req.Path, req.Version = g.writePath(), g.version()
	case proto.OpSetData:
		req.Path, req.Data, req.Version = g.writePath(), g.data(), g.version()
	case proto.OpSetACL:
		if g.pipelining { // Apache judges writes by the old ACL until the new one is applied.
			return g.fill(v, proto.OpGetACL)
		}
		req.Path = g.writePath()
		req.ACL, req.Version = g.acl(req.Path), g.version()
	case proto.OpExists: // 3.8: exists needs READ.
		req.Path = g.until(g.path, func(path string) bool { return !g.is38 || v.surelyReads(path) })
		req.Watch = g.chance(60) && g.mayWatch(v, req.Path, oneShot)
	case proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2:
		req.Path = g.path()
		req.Watch = g.chance(60) && g.mayWatch(v, req.Path, oneShot)
	case proto.OpGetACL, proto.OpSync:
		req.Path = g.path()
	case proto.OpGetAllChildrenNumber: // Under the empty path, Apache counts the root as its own child.
		req.Path = cmp.Or(g.path(), "/")
	case proto.OpGetEphemerals:
		req.Path = pick(g, g.path(), "/", "", " ", " / ", "/o", "/g")
	case proto.OpDeleteContainer:
		req.Path = g.writePath()
		if g.is38 { // 3.8: deleteContainer from a client.
			req.Path += "\x00"
		} else if !v.super { // Apache checks no ACL.
			return g.fill(v, proto.OpDelete)
		}
	case proto.OpAddWatch:
		return g.addWatch(v)
	case proto.OpRemoveWatches:
		return g.removeWatches(v)
	case proto.OpSetWatches:
		return g.setWatches(v).Request
	case proto.OpMulti, proto.OpMultiRead:
		req.Parts = g.parts(v, op)
	}
	return req
}

func (g *generator) create(op proto.Op) proto.Request {
	req := proto.Request{Op: op, Path: g.newPath(), Data: g.data()}
	req.ACL = g.acl(req.Path)
	switch op {
	case proto.OpCreateContainer:
		req.Mode = proto.Container
	case proto.OpCreateTTL:
		req.Mode, req.TTLMs = pick(g, proto.TTL, proto.TTLSequential), 3_600_000
		if g.chance(10) {
			req.TTLMs = pick[int64](g, -1, 0, 1<<40-1, 1<<40)
		}
	default:
		req.Mode = pick(g, proto.Persistent, proto.Persistent, proto.Persistent,
			proto.Ephemeral, proto.PersistentSequential, proto.EphemeralSequential)
	}
	// Apache goes by the flags while a create is in flight, and then by the opcode.
	// A createTTL with other flags and a negative TTL would crash it.
	if !g.pipelining && req.TTLMs >= 0 && g.chance(6) {
		req.Mode = proto.CreateMode(g.IntN(9) - 1)
	}
	return req
}

func (g *generator) parts(v *connModel, op proto.Op) []proto.Request {
	ops, foreignOp := multiOps, proto.OpExists
	if op == proto.OpMultiRead { // There Paddock takes an exists, as ClickHouse Keeper does.
		ops, foreignOp = multiReadOps, proto.OpGetACL
	}
	var parts []proto.Request
	for count := pick(g, 0, 1, 1, 2, 2, 2, 3, 3, 5); len(parts) < count; {
		part := g.fill(v, pick(g, ops...))
		if len(parts) > 0 && g.chance(35) { // Build on an earlier part.
			part.Path = pick(g, parts...).Path + pick(g, "", "", "/a")
			part.ACL, part.Watch = g.acl(part.Path), false
		}
		// Apache checks a quota without the earlier parts of the multi.
		followsQuotaChange := op == proto.OpMulti && isCheckedByQuota(part) && slices.ContainsFunc(parts, changesUsage)
		if (!g.is38 || meansTheSameTo38(part)) && !followsQuotaChange {
			parts = append(parts, part)
		}
	}
	if g.chance(2) && g.mayGarble(op) {
		parts = append(parts, proto.Request{Op: pick(g, foreignOp, proto.OpSetACL, proto.OpSync, opUnknown)})
	}
	return parts
}

func changesUsage(part proto.Request) bool {
	return part.Op != proto.OpCheck && strings.HasPrefix(part.Path, quotaArea)
}

func isCheckedByQuota(part proto.Request) bool {
	return changesUsage(part) && part.Op != proto.OpDelete
}

func meansTheSameTo38(part proto.Request) bool {
	switch part.Op {
	case proto.OpCreate, proto.OpCreate2: // 3.8: bad flags in a multi.
		return part.Mode.IsValid() && !part.Mode.IsTTL()
	case proto.OpCreateContainer: // 3.8: createContainer in a multi.
		return part.Mode == proto.Container
	}
	return true
}

// quota returns a request on a node of a quota. Its data is well formed, since
// anything else would crash Apache.
func (g *generator) quota() proto.Request {
	dir := quotaRoot + pick(g, quotaArea, quotaArea+"/a")
	req := proto.Request{Path: dir + "/zookeeper_stats", Data: []byte("count=0,bytes=0"), ACL: acl.Open.Entries(), Version: proto.AnyVersion}
	req.Op = pick(g, proto.OpCreate, proto.OpCreate, proto.OpCreate, proto.OpGetData, proto.OpGetData, proto.OpSetData, proto.OpDelete)
	if req.Op != proto.OpGetData && g.chance(50) {
		count, size := g.IntN(12)-1, g.IntN(120)-1
		req.Path = dir + "/zookeeper_limits"
		req.Data = fmt.Appendf(nil, pick(g,
			"count=%d,bytes=%d",
			"count=-1,bytes=-1=;byteHardLimit=%[2]d;countHardLimit=%[1]d",
			"count=%d,bytes=-1=;byteHardLimit=%d;countHardLimit=-1",
		), count, size)
	}
	return req
}

func (g *generator) data() []byte {
	if g.chance(10) {
		return pick(g, nil, []byte{})
	}
	data := make([]byte, g.IntN(pick(g, 20, 20, 20, 20, 2000)))
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return data
}

func (g *generator) version() int32 {
	if g.chance(65) {
		return proto.AnyVersion
	}
	return pick[int32](g, 0, 0, 0, 1, 1, 2, -2)
}
