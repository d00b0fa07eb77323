package tree

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
)

// A quota on PATH is two znodes that clients create under QuotaPath + PATH.
// The server keeps the second up to date, without a Stat change or an event.
const (
	LimitsNode = "/zookeeper_limits"
	StatsNode  = "/zookeeper_stats"
)

// Usage is an amount of nodes and of data. In a limit, -1 means none.
type Usage struct{ Count, Bytes int64 }

// Quota is the limits on a subtree, and what it holds.
type Quota struct {
	Path             string
	Soft, Hard, Used Usage
}

// Quota returns the quota that covers path, if any: the nearest one above it.
func (t *Tree) Quota(path string) (Quota, bool) {
	root := t.quotaRoot(path)
	if root == "" {
		return Quota{}, false
	}
	limits, stats := t.Get(QuotaPath+root+LimitsNode), t.Get(QuotaPath+root+StatsNode)
	if stats == nil {
		return Quota{}, false
	}
	soft, hard := ParseLimits(limits.Data)
	return Quota{
		Path: root,
		Soft: soft,
		Hard: hard,
		Used: parseUsage(stats.Data, "count", "bytes"),
	}, true
}

// Quotas returns every quota, in no set order.
func (t *Tree) Quotas() (quotas []Quota) {
	for path := range t.quotas {
		if quota, ok := t.Quota(path); ok {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

func (t *Tree) quotaRoot(path string) string {
	for root := range t.quotaRoots.Covering(path) {
		if _, ok := t.quotas[root]; ok {
			return root
		}
	}
	return ""
}

func (t *Tree) addQuota(root string) {
	t.quotas[root] = struct{}{}
	t.quotaRoots.Add(root)
}

// ParseLimits reads the data of a [LimitsNode].
func ParseLimits(text []byte) (soft, hard Usage) {
	return parseUsage(text, "count", "bytes"), parseUsage(text, "countHardLimit", "byteHardLimit")
}

// parseUsage reads text such as "count=5,bytes=-1=;countHardLimit=9". The stray
// "=" is Apache's. Any client can write here, so nonsense reads as unset.
func parseUsage(text []byte, countKey, bytesKey string) Usage {
	usage := Usage{-1, -1}
	for pair := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		n, err := strconv.ParseInt(strings.TrimSuffix(value, "="), 10, 64)
		switch {
		case err != nil:
		case name == countKey:
			usage.Count = n
		case name == bytesKey:
			usage.Bytes = n
		}
	}
	return usage
}

// quotaOf returns the path that a limits or stats node is about.
func quotaOf(path, node string) (string, bool) {
	if !strings.HasPrefix(path, QuotaPath+"/") {
		return "", false
	}
	return strings.CutSuffix(path[len(QuotaPath):], node)
}

func (t *Tree) quotaNodeAdded(path string, data []byte) {
	if root, ok := quotaOf(path, LimitsNode); ok {
		t.addQuota(root)
	} else if root, ok := quotaOf(path, StatsNode); ok {
		t.storeUsage(root, t.usage(root))
	}
	t.chargeQuota(path, Usage{1, int64(len(data))})
}

func (t *Tree) quotaNodeRemoved(path string, data []byte) {
	if root, ok := quotaOf(path, LimitsNode); ok {
		delete(t.quotas, root)
		t.quotaRoots.Remove(root)
	}
	t.chargeQuota(path, Usage{-1, -int64(len(data))})
}

func (t *Tree) chargeQuota(path string, change Usage) {
	root := t.quotaRoot(path)
	if root == "" {
		return
	}
	if stats := t.Get(QuotaPath + root + StatsNode); stats != nil {
		used := parseUsage(stats.Data, "count", "bytes")
		t.storeUsage(root, Usage{used.Count + change.Count, used.Bytes + change.Bytes})
	}
}

// recountQuotas runs on load: a snapshot's stats may not match its nodes.
func (t *Tree) recountQuotas() {
	top, _ := t.nodes.Find(QuotaPath)
	for r := range t.nodes.Below(top) {
		if root, ok := quotaOf(string(t.nodes.AppendPath(nil, r)), LimitsNode); ok {
			t.addQuota(root)
		}
	}
	for root := range t.quotas {
		t.storeUsage(root, t.usage(root))
	}
}

func (t *Tree) storeUsage(root string, used Usage) {
	var stats Node
	if r, found := t.find(QuotaPath+root+StatsNode, &stats); found {
		text := fmt.Appendf(nil, "count=%d,bytes=%d", used.Count, used.Bytes)
		t.dataSize += int64(len(text) - len(stats.Data))
		stats.Data = text
		t.nodes.Store(r, (*slab.Node)(&stats))
	}
}

func (t *Tree) usage(path string) (used Usage) {
	if top, found := t.nodes.Find(path); found {
		for _, n := range t.nodes.Below(top) {
			used.Count++
			used.Bytes += int64(len(n.Data))
		}
	}
	return used
}
