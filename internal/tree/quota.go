package tree

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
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

// quotaStore is a [Tree] or a [Outstanding], which must keep quotas by the same rules.
type quotaStore interface {
	data(path string) (data []byte, exists bool)
	// quotaRoot returns the nearest path at or above path that has limits, or "".
	quotaRoot(path string) string
	addQuota(root string)
	// noteChange follows each change of the znode at path, or of its data.
	noteChange(path string)
	// usage measures a subtree.
	usage(root string) Usage
	// storeStats sets the data of a [StatsNode], if it exists.
	storeStats(path string, text []byte)
}

// Quota returns the quota that covers path, if any: the nearest one above it.
func (t *Tree) Quota(path string) (Quota, bool) { return quotaCovering(t, path) }

func quotaCovering(s quotaStore, path string) (Quota, bool) {
	root, used, ok := usageCovering(s, path)
	if !ok {
		return Quota{}, false
	}
	limits, _ := s.data(QuotaPath + root + LimitsNode)
	soft, hard := ParseLimits(limits)
	return Quota{Path: root, Soft: soft, Hard: hard, Used: used}, true
}

func usageCovering(s quotaStore, path string) (root string, used Usage, ok bool) {
	if root = s.quotaRoot(path); root == "" {
		return "", Usage{}, false
	}
	stats, ok := s.data(QuotaPath + root + StatsNode)
	return root, parseUsage(stats, "count", "bytes"), ok
}

func (t *Tree) data(path string) ([]byte, bool) {
	var n Node
	_, found := t.find(path, &n)
	return n.Data, found
}

// QuotaPaths yields each path that has limits, in no set order. The tree may change between two of them.
func (t *Tree) QuotaPaths() iter.Seq[string] { return maps.Keys(t.quotas) }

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

func (*Tree) noteChange(string) {}

// ParseLimits reads the data of a [LimitsNode].
func ParseLimits(text []byte) (soft, hard Usage) {
	return parseUsage(text, "count", "bytes"), parseUsage(text, "countHardLimit", "byteHardLimit")
}

// maxUsageText is several times what all four limits take. The text is read at each write below its quota.
const maxUsageText = 512

// parseUsage reads text such as "count=5,bytes=-1=;countHardLimit=9". The stray
// "=" is Apache's. Any client can write here, so nonsense reads as unset.
func parseUsage(text []byte, countKey, bytesKey string) Usage {
	if len(text) > maxUsageText {
		text = text[:max(bytes.LastIndexAny(text[:maxUsageText+1], ",;"), 0)]
	}
	usage := Usage{-1, -1}
	for pair := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		if name != countKey && name != bytesKey {
			continue
		}
		switch n, err := strconv.ParseInt(strings.TrimSuffix(value, "="), 10, 64); {
		case err != nil:
		case name == countKey:
			usage.Count = n
		default:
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

func chargeCreate(s quotaStore, path string, data []byte) {
	if root, ok := quotaOf(path, LimitsNode); ok {
		s.addQuota(root)
	} else if root, ok := quotaOf(path, StatsNode); ok {
		s.noteChange(path) // It may be below its own root.
		storeUsage(s, root, s.usage(root))
	}
	charge(s, path, Usage{1, int64(len(data))})
}

func (t *Tree) quotaNodeRemoved(path string, data []byte) {
	if root, ok := quotaOf(path, LimitsNode); ok {
		delete(t.quotas, root)
		t.quotaRoots.Remove(root)
	}
	charge(t, path, Usage{-1, -int64(len(data))})
}

func charge(s quotaStore, path string, change Usage) {
	s.noteChange(path)
	if root, used, ok := usageCovering(s, path); ok {
		storeUsage(s, root, Usage{used.Count + change.Count, used.Bytes + change.Bytes})
	}
}

func storeUsage(s quotaStore, root string, used Usage) {
	s.storeStats(QuotaPath+root+StatsNode, fmt.Appendf(nil, "count=%d,bytes=%d", used.Count, used.Bytes))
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
		storeUsage(t, root, t.usage(root))
	}
}

func (t *Tree) storeStats(path string, text []byte) {
	var stats Node
	if r, found := t.find(path, &stats); found {
		t.dataSize += int64(len(text) - len(stats.Data))
		stats.Data = text
		t.nodes.Store(r, (*slab.Node)(&stats))
	}
}

func (t *Tree) usage(path string) Usage {
	var n Node
	r, found := t.find(path, &n)
	if !found {
		return Usage{}
	}
	nodes, dataBytes := t.nodes.MeasureBelow(r)
	return Usage{int64(1 + nodes), int64(len(n.Data) + dataBytes)}
}
