package tree

import (
	"maps"
	"slices"
)

// CountQuotas makes o keep each quota's usage as the tree will, so that
// [Outstanding.Quota] counts the writes in flight. It must come before the first change.
func (o *Outstanding) CountQuotas() {
	o.quotas = &outstandingQuotas{Outstanding: o, roots: Roots{maps.Clone(o.tree.quotaRoots.byLength)}}
}

// Quota is [Tree.Quota] once every proposal has committed. It finds none without [Outstanding.CountQuotas].
func (o *Outstanding) Quota(path string) (Quota, bool) {
	if o.quotas == nil {
		return Quota{}, false
	}
	return quotaCovering(o.quotas, path)
}

// outstandingQuotas keeps usage in an outstanding copy of each [StatsNode], so it is
// rolled back and forgotten like any other step.
type outstandingQuotas struct {
	*Outstanding
	// roots only grows: one that is gone costs a look-up, and nothing else.
	roots Roots

	// stagedBelow has, for each parent, the paths at or above the steps before indexed. Only a
	// new quota needs it, so it is built on demand. It lasts until the steps that it
	// was first built for, those before staleAt, have committed.
	stagedBelow      map[string]pathSet
	indexed, staleAt int
}

func (q *outstandingQuotas) data(path string) ([]byte, bool) {
	r := q.read(path)
	return r.node.Data, r.exists
}

func (q *outstandingQuotas) quotaRoot(path string) string {
	for root := range q.roots.Covering(path) {
		if q.read(QuotaPath + root + LimitsNode).exists {
			return root
		}
	}
	return ""
}

func (q *outstandingQuotas) addQuota(root string) { q.roots.Add(root) }

func (q *outstandingQuotas) storeStats(path string, text []byte) {
	if q.read(path).exists {
		cause := q.step(q.end() - 1)
		q.edit(cause.zxid, path).node.Data = text
	}
}

func (q *outstandingQuotas) usage(root string) Usage {
	if q.stagedBelow == nil {
		q.stagedBelow, q.staleAt = map[string]pathSet{}, q.end()
	}
	for q.indexed = max(q.indexed, q.oldest); q.indexed < q.end(); q.indexed++ {
		q.index(q.step(q.indexed).path)
	}
	used := q.tree.usage(root)
	for due := []string{root}; len(due) > 0; {
		path := due[len(due)-1]
		due = slices.AppendSeq(due[:len(due)-1], maps.Keys(q.stagedBelow[path]))
		if data, exists := q.tree.data(path); exists {
			used = Usage{used.Count - 1, used.Bytes - int64(len(data))}
		}
		if data, exists := q.data(path); exists {
			used = Usage{used.Count + 1, used.Bytes + int64(len(data))}
		}
	}
	return used
}

func (q *outstandingQuotas) index(path string) {
	for isNew := true; path != "" && isNew; path = Parent(path) {
		siblings := q.stagedBelow[Parent(path)]
		if isNew = siblings == nil; isNew {
			siblings = pathSet{}
			q.stagedBelow[Parent(path)] = siblings
		}
		siblings[path] = struct{}{}
	}
}

// dropStaleIndex keeps the index from growing for ever.
func (q *outstandingQuotas) dropStaleIndex() {
	if q.oldest >= q.staleAt {
		q.stagedBelow, q.indexed = nil, 0
	}
}
