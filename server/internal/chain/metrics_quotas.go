package chain

import (
	"maps"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// reportQuotas sums the quotas by namespace, as Apache does.
func (c *Chain) reportQuotas(r *metrics.Reading) {
	c.state.RLock()
	quotas := c.tree.Quotas()
	labels := make([]string, len(quotas))
	for i, q := range quotas {
		labels[i] = c.namespace(q.Path)
	}
	c.state.RUnlock()

	type sum struct{ limit, used tree.Usage }
	sums := map[string]sum{}
	for i, q := range quotas {
		s, ok := sums[labels[i]]
		if !ok {
			s.limit = tree.Usage{Count: -1, Bytes: -1}
		}
		s.limit = tree.Usage{Count: addLimit(s.limit.Count, q.Hard.Count, q.Soft.Count), Bytes: addLimit(s.limit.Bytes, q.Hard.Bytes, q.Soft.Bytes)}
		s.used = tree.Usage{Count: s.used.Count + q.Used.Count, Bytes: s.used.Bytes + q.Used.Bytes}
		sums[labels[i]] = s
	}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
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
// not public, the czxid that the name has below /zookeeper/quota. It needs the read lock.
func (c *Chain) namespace(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if c.anyoneMayList("/") {
		return name
	}
	var n tree.Node // It stays zero for a quota that has yet to commit.
	c.tree.Load(tree.QuotaPath+"/"+name, &n)
	return "czxid-" + zxid.Hex(n.Czxid)
}
