package chain

import (
	"maps"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
)

// reportQuotas sums the quotas by namespace, as Apache does.
func reportQuotas(r *metrics.Reading, quotas []tree.Quota) {
	type sum struct{ limit, used tree.Usage }
	sums := map[string]sum{}
	for _, q := range quotas {
		s, ok := sums[namespace(q.Path)]
		if !ok {
			s.limit = tree.Usage{Count: -1, Bytes: -1}
		}
		s.limit = tree.Usage{Count: addLimit(s.limit.Count, q.Hard.Count, q.Soft.Count), Bytes: addLimit(s.limit.Bytes, q.Hard.Bytes, q.Soft.Bytes)}
		s.used = tree.Usage{Count: s.used.Count + q.Used.Count, Bytes: s.used.Bytes + q.Used.Bytes}
		sums[namespace(q.Path)] = s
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

// namespace returns the first name in a path.
func namespace(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return name
}
