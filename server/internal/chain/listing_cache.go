package chain

import (
	"cmp"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	// Below this, building a listing costs less than the cache's lock.
	minCachedChildren = 32
	// With more changes than one for this many names, a new listing costs less than a patch.
	namesPerChange = 16
)

// listingCache holds the listings of large directories, which connections share without a copy.
// A commit only notes its changes here, and leaves them for the next reader to make.
type listingCache struct {
	metrics  *metrics.Chain
	maxBytes int

	mu      sync.Mutex
	entries *simplelru.LRU[string, *cachedListing] // Nil if turned off.
	bytes   int
}

type cachedListing struct {
	body    *sharedBody // Its pieces are a [listing].
	stat    proto.Stat  // The directory's, as of body.
	changes []nameChange
	bytes   int
}

func newListingCache(entries, maxBytes int, m *metrics.Chain) *listingCache {
	c := &listingCache{metrics: m, maxBytes: maxBytes}
	// The only error is for a size of 0, which means "off".
	c.entries, _ = simplelru.NewLRU(entries, func(_ string, l *cachedListing) { c.bytes -= l.bytes })
	return c
}

// get returns the listing of a directory that has this stat. Unless that is at hand, it calls
// encode, which must not wait, with an earlier one and the changes since, or else with neither.
func (c *listingCache) get(path string, stat proto.Stat, encode func(*sharedBody, []nameChange) *sharedBody) *sharedBody {
	if c.entries == nil {
		return encode(nil, nil)
	}
	var known cachedListing
	path = cmp.Or(path, "/")
	c.mu.Lock()
	// A client's version of the children counts creates and deletes, so it shows that none was missed.
	if l, ok := c.entries.Get(path); ok && l.stat.Czxid == stat.Czxid && l.stat.CVersion+int32(len(l.changes)) == stat.CVersion {
		known = *l
	}
	c.mu.Unlock()
	if known.body == nil {
		c.metrics.ChildrenCacheMisses.Add(1)
	} else if c.metrics.ChildrenCacheHits.Add(1); len(known.changes) == 0 {
		return known.body
	}
	body := encode(known.body, known.changes)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries.Remove(path); len(path)+body.size <= c.maxBytes {
		l := &cachedListing{body: body, stat: stat}
		c.entries.Add(path, l)
		c.grow(l, len(path)+body.size)
	}
	return body
}

func (c *listingCache) grow(l *cachedListing, bytes int) {
	for l.bytes, c.bytes = l.bytes+bytes, c.bytes+bytes; c.bytes > c.maxBytes; {
		c.entries.RemoveOldest()
	}
}

// note takes each event of a transaction, before any read can show it. It needs the state's write lock, which keeps get out.
func (c *listingCache) note(event *tree.Event) {
	if c.bytes == 0 || event.Type != proto.NodeCreated && event.Type != proto.NodeDeleted {
		return
	}
	parent := tree.Parent(event.Path)
	path := cmp.Or(parent, "/")
	switch l, ok := c.entries.Peek(path); {
	case !ok:
	case len(l.changes) >= int(l.stat.NumChildren)/namesPerChange:
		c.entries.Remove(path)
	default:
		l.changes = append(l.changes, nameChange{event.Path[len(parent)+1:], event.Type == proto.NodeCreated})
		c.grow(l, len(event.Path))
	}
}
