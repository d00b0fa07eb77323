package tree

import (
	"maps"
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

	// subtrees has each path at or above a step. Only a new quota needs it, so it is built on demand. It
	// lasts until the steps that it was first built for, those before staleAt, have committed.
	subtrees map[string]*subtreeUsage
	staleAt  int
	recent   []string // The paths that this transaction has counted in subtrees.
}

// subtreeUsage is what a znode will use, alone and with all below it. A commit changes neither.
type subtreeUsage struct {
	own, all Usage
	parent   *subtreeUsage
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
		q.noteChange(path)
	}
}

func (q *outstandingQuotas) usage(root string) Usage {
	if q.subtrees == nil {
		q.subtrees, q.staleAt = map[string]*subtreeUsage{}, q.end()
		for number := q.oldest; number < q.end(); number++ {
			q.noteChange(q.step(number).path)
		}
	}
	return q.subtree(root).all
}

// subtree can go by the tree for a path that is new to it, as no step is at or below that.
func (q *outstandingQuotas) subtree(path string) *subtreeUsage {
	s := q.subtrees[path]
	if s == nil {
		s = &subtreeUsage{own: ownUsage(q.tree, path), all: q.tree.usage(path)}
		if q.subtrees[path] = s; path != "" {
			s.parent = q.subtree(Parent(path))
		}
	}
	return s
}

func ownUsage(s quotaStore, path string) Usage {
	if data, exists := s.data(path); exists {
		return Usage{1, int64(len(data))}
	}
	return Usage{}
}

func (q *outstandingQuotas) noteChange(path string) {
	if q.subtrees != nil {
		q.recount(path)
		q.recent = append(q.recent, path)
	}
}

func (q *outstandingQuotas) recount(path string) {
	s, own := q.subtree(path), ownUsage(q, path)
	growth := Usage{own.Count - s.own.Count, own.Bytes - s.own.Bytes}
	for s.own = own; s != nil; s = s.parent {
		s.all = Usage{s.all.Count + growth.Count, s.all.Bytes + growth.Bytes}
	}
}

// begin comes between two transactions, and keeps subtrees from growing for ever.
func (q *outstandingQuotas) begin() {
	if q.recent = nil; q.oldest >= q.staleAt {
		q.subtrees = nil
	}
}

// rollBack follows that of the steps.
func (q *outstandingQuotas) rollBack() {
	for _, path := range q.recent {
		q.recount(path)
	}
}
