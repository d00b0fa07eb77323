package chain

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// quotasByNamespace takes the lock for one quota at a time, since each has text to parse.
func (c *Chain) quotasByNamespace() iter.Seq2[string, tree.Quota] {
	return func(yield func(string, tree.Quota) bool) {
		for path := range base.UnderBriefLocks(c.state.RLocker(), c.tree.QuotaPaths()) {
			c.state.RLock()
			quota, ok := c.tree.Quota(path)
			namespace := c.namespace(path)
			c.state.RUnlock()
			// One that has gone meanwhile leaves the quota above it.
			if ok && quota.Path == path && !yield(namespace, quota) {
				return
			}
		}
	}
}

// maxNamespaces bounds the series of a scrape, since any client may set a quota.
const maxNamespaces = 1000

// reportQuotas sums the quotas by namespace, as Apache does.
func (c *Chain) reportQuotas(r *metrics.Reading) {
	type sum struct{ limit, used tree.Usage }
	sums := map[string]sum{}
	for namespace, q := range c.quotasByNamespace() {
		s, ok := sums[namespace]
		if !ok {
			s.limit = tree.Usage{Count: -1, Bytes: -1}
		}
		s.limit = tree.Usage{Count: addLimit(s.limit.Count, q.Hard.Count, q.Soft.Count), Bytes: addLimit(s.limit.Bytes, q.Hard.Bytes, q.Soft.Bytes)}
		s.used = tree.Usage{Count: s.used.Count + q.Used.Count, Bytes: s.used.Bytes + q.Used.Bytes}
		sums[namespace] = s
	}
	for _, name := range slices.Sorted(maps.Keys(sums))[:min(len(sums), maxNamespaces)] {
		r.GaugeFor("quota_count_limit_per_namespace", name, sums[name].limit.Count)
		r.GaugeFor("quota_bytes_limit_per_namespace", name, sums[name].limit.Bytes)
		r.GaugeFor("quota_count_usage_per_namespace", name, sums[name].used.Count)
		r.GaugeFor("quota_bytes_usage_per_namespace", name, sums[name].used.Bytes)
	}
}

// addLimit adds the hard limit, or else the soft one. A negative number means none.
func addLimit(total, hard, soft int64) int64 {
	switch {
	case hard >= 0:
		return max(total, 0) + hard
	case soft >= 0:
		return max(total, 0) + soft
	}
	return total
}

// namespace returns the label of a quota's path: its first name, or where that is
// long or not public, the czxid that the name has below /zookeeper/quota. It needs the read lock.
func (c *Chain) namespace(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if len(name) < maxLabel && c.anyoneMayList("/") {
		return name
	}
	var n tree.Node // It stays zero for a quota that has yet to commit.
	c.tree.Load(tree.QuotaPath+"/"+name, &n)
	return "czxid-" + zxid.Hex(n.Czxid)
}
