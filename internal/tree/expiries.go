package tree

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// expiryStepMs is how finely nodes are filed. A sweep visits each step that has any, so it is coarse.
const expiryStepMs = 1 << 14

// IsSpent reports whether n is a container or TTL node whose time has come. A
// container that never had a child goes after neverUsedMs, unless that is 0.
func (n *Node) IsSpent(nowMs, neverUsedMs int64) bool {
	idleMs := nowMs - n.Mtime
	switch {
	case n.Children > 0:
		return false
	case n.Kind == container:
		return n.CVersion != 0 || neverUsedMs > 0 && idleMs > neverUsedMs
	}
	mode, ttlMs := n.Mode()
	return mode == proto.TTL && idleMs > ttlMs
}

// expiries files the container and TTL nodes by when they can be spent, so that a sweep passes over the rest.
type expiries struct {
	byStep map[expiryStep]refSet
	stepOf map[slab.Ref]expiryStep
}

type refSet = map[slab.Ref]struct{}

type expiryStep struct {
	number int64
	// isUnused is for containers that never had a child. They are filed by their mtime, since their time to live is a setting.
	isUnused bool
}

func newExpiries() expiries {
	return expiries{map[expiryStep]refSet{}, map[slab.Ref]expiryStep{}}
}

// set files n, which may be of any kind, as it is now.
func (e expiries) set(r slab.Ref, n *Node) {
	if n.Kind != container && n.Kind != ttl {
		return
	}
	mode, ttlMs := n.Mode()
	step := expiryStep{(n.Mtime + ttlMs) / expiryStepMs, n.Kind == container && n.CVersion == 0}
	if n.Kind == container && !step.isUnused {
		step.number = 0
	}
	isDue := n.Children == 0 && mode != proto.Persistent
	if filed, isFiled := e.stepOf[r]; isFiled && isDue && filed == step {
		return
	}
	if e.remove(r); isDue {
		if e.byStep[step] == nil {
			e.byStep[step] = refSet{}
		}
		e.stepOf[r], e.byStep[step][r] = step, struct{}{}
	}
}

func (e expiries) remove(r slab.Ref) {
	if step, isFiled := e.stepOf[r]; isFiled {
		delete(e.stepOf, r)
		if delete(e.byStep[step], r); len(e.byStep[step]) == 0 {
			delete(e.byStep, step)
		}
	}
}

// Expiring yields the path of each node that [Node.IsSpent], and of those that will be within
// a few seconds. The tree may change between two of them. It yields "" for each step that it
// passes over, so that the caller can let go of its lock: every node may have a step of its own.
func (t *Tree) Expiring(nowMs, neverUsedMs int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		for step, refs := range t.expiries.byStep {
			if step.number > nowMs/expiryStepMs || step.isUnused && (neverUsedMs == 0 || step.number > (nowMs-neverUsedMs)/expiryStepMs) {
				if !yield("") {
					return
				}
				continue
			}
			for r := range refs {
				if !yield(t.pathOf(r)) {
					return
				}
			}
		}
	}
}
