package chain

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Below these sizes, building a reply costs less than the cache's lock.
const (
	minCachedData     = 4 << 10
	minCachedChildren = 32
)

// responseCache holds encoded replies that are costly to build. Connections
// share them without a copy. Nothing is invalidated: an entry counts only while
// its Stat is the node's.
type responseCache struct {
	values, lists *lru.Cache[string, cachedReply] // Nil if turned off.
	metrics       *metrics.Chain
}

type cachedReply struct {
	stat proto.Stat
	body []byte
}

func newResponseCache(cfg config.Tree, m *metrics.Chain) responseCache {
	return responseCache{newLRU(cfg.DataCacheEntries), newLRU(cfg.ChildrenCacheLists), m}
}

func newLRU(size int) *lru.Cache[string, cachedReply] {
	cache, err := lru.New[string, cachedReply](size)
	if err != nil { // The only error is for a size of 0, which means "off".
		return nil
	}
	return cache
}

// data appends a getData reply to b, or returns it as shared.
func (c responseCache) data(b []byte, path string, n *tree.Node) (body, shared []byte) {
	stat := n.ClientStat()
	build := func(b []byte) []byte { return stat.Append(jute.AppendBuffer(b, n.Data)) }
	if c.values == nil || len(n.Data) < minCachedData {
		return build(b), nil
	}
	return b, getOrBuild(c.values, &c.metrics.DataCacheHits, &c.metrics.DataCacheMisses, path, stat, build)
}

// children appends a getChildren or getChildren2 reply to b, or returns it as shared.
func (c responseCache) children(b []byte, t *tree.Tree, path string, n *tree.Node, withStat bool) (body, shared []byte) {
	stat := n.ClientStat()
	build := func(b []byte) []byte {
		b = jute.AppendInt32(b, n.Children)
		for name := range t.Children(path) {
			b = jute.AppendBuffer(b, name)
		}
		return stat.Append(b)
	}
	cut := proto.StatSize
	if withStat {
		cut = 0
	}
	if c.lists == nil || n.Children < minCachedChildren {
		b = build(b)
		return b[:len(b)-cut], nil
	}
	shared = getOrBuild(c.lists, &c.metrics.ChildrenCacheHits, &c.metrics.ChildrenCacheMisses, path, stat, build)
	return b, shared[:len(shared)-cut]
}

func getOrBuild(cache *lru.Cache[string, cachedReply], hits, misses *metrics.Counter,
	path string, stat proto.Stat, build func([]byte) []byte,
) []byte {
	reply, ok := cache.Get(path)
	if ok && reply.stat == stat {
		hits.Add(1)
		return reply.body
	}
	misses.Add(1)
	reply = cachedReply{stat, build(make([]byte, 0, 4+int(stat.DataLength)+proto.StatSize))}
	cache.Add(path, reply)
	return reply.body
}
