package tree

import (
	"iter"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// Outstanding is the tree with its outstanding changes: as it will be once every proposal
// has committed. A write is checked against it, so that writes can be pipelined. It only reads its tree,
// and so counts as one of the tree's readers. It is not safe for concurrent use.
type Outstanding struct {
	tree       *Tree
	digest     digest
	sessions   map[int64]outstandingSession
	ephemerals map[int64][]string // Created by proposals, oldest first.
	quotas     *outstandingQuotas // Nil unless they are counted.

	// Steps are numbered from 1, and keep their numbers. Those before oldest have committed.
	staged        []step
	first, oldest int            // First is the number of staged[0].
	latest        map[string]int // The last step at each path.

	// A write is checked and then staged, so most paths are read twice running.
	last reading

	// Where the current transaction began.
	begunAt     int
	begunDigest uint64
}

// maxIdleSteps keeps one large transaction from pinning its memory.
const maxIdleSteps = 1 << 16

type outstandingSession struct {
	zxid int64
	open bool
}

// step is what a proposal makes of one node or session.
type step struct {
	zxid     int64
	path     string
	node     Node
	previous int   // The step before it at path, or 0.
	owner    int64 // Set if path is a new ephemeral, or if isSession is.
	// These link the steps that have created a znode's children, newest first.
	lastChild, sibling int

	exists, isReplaced bool
	// isSession marks the start or end of the session owner, and no change to path.
	isSession bool
}

// NewOutstanding returns t with no changes outstanding.
func NewOutstanding(t *Tree) *Outstanding {
	return &Outstanding{
		tree:       t,
		digest:     digest{total: t.Digest()},
		first:      1,
		oldest:     1,
		begunAt:    1,
		latest:     map[string]int{},
		sessions:   map[int64]outstandingSession{},
		ephemerals: map[int64][]string{},
	}
}

// Digest returns what the tree's digest will be.
func (o *Outstanding) Digest() uint64 { return o.digest.total }

// reading is what will be at a path.
type reading struct {
	path            string
	node            Node
	step            int // Or 0, if the node is the tree's.
	exists, isValid bool
}

// Get returns the node that will be at path.
func (o *Outstanding) Get(path string) (Node, bool) {
	r := o.read(key(path))
	return r.node, r.exists
}

func (o *Outstanding) read(path string) *reading {
	r := &o.last
	if r.isValid && r.path == path {
		return r
	}
	r.path, r.isValid, r.step = path, true, o.latest[path]
	if r.step != 0 {
		r.node, r.exists = o.step(r.step).node, o.step(r.step).exists
	} else if _, r.exists = o.tree.find(path, &r.node); !r.exists {
		r.node = Node{}
	}
	return r
}

// ChildrenToDelete yields the path of each child that path will have. The loop must stage its deletion, or end.
func (o *Outstanding) ChildrenToDelete(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		parent := *o.read(key(path))
		left := parent.node.Children
		// A candidate may be gone by now, or come twice.
		offer := func(child string) bool {
			if _, exists := o.Get(child); !exists {
				return true
			}
			left--
			return yield(child) && left > 0
		}
		if parent.step != 0 {
			for created := o.step(parent.step).lastChild; created >= o.oldest; created = o.step(created).sibling {
				if !offer(o.step(created).path) {
					return
				}
			}
		}
		if left > 0 {
			for name := range o.tree.Children(path) {
				if !offer(parent.path + "/" + string(name)) {
					return
				}
			}
		}
	}
}

func (o *Outstanding) step(number int) *step { return &o.staged[number-o.first] }

func (o *Outstanding) end() int { return o.first + len(o.staged) }

// IsOpen reports whether session will be open. A follower can apply its start,
// and forward its first write, before the leader's own tree has it.
func (o *Outstanding) IsOpen(session int64) bool {
	if s, ok := o.sessions[session]; ok {
		return s.open
	}
	return o.tree.HasSession(session)
}

// Begin starts a transaction, and forgets those that have committed.
func (o *Outstanding) Begin() {
	o.begunAt, o.begunDigest, o.last.isValid = o.end(), o.digest.total, false
	for ; o.oldest < o.end() && o.step(o.oldest).zxid <= o.tree.zxid; o.oldest++ {
		o.forget(o.step(o.oldest))
	}
	if spent := o.oldest - o.first; spent*2 >= len(o.staged) {
		o.staged, o.first = slices.Delete(o.staged, 0, spent), o.oldest
	}
	if len(o.staged) == 0 && cap(o.staged) > maxIdleSteps {
		o.staged, o.latest = nil, map[string]int{}
	}
	if o.quotas != nil {
		o.quotas.begin()
	}
}

func (o *Outstanding) forget(s *step) {
	if s.isSession {
		if o.sessions[s.owner].zxid == s.zxid {
			delete(o.sessions, s.owner)
		}
		return
	}
	if !s.isReplaced {
		delete(o.latest, s.path)
	}
	if s.owner != 0 {
		o.keepEphemerals(s.owner, o.ephemerals[s.owner][1:])
	}
}

func (o *Outstanding) keepEphemerals(owner int64, paths []string) {
	o.ephemerals[owner] = paths
	if len(paths) == 0 {
		delete(o.ephemerals, owner)
	}
}

// Rollback takes back all that [Outstanding.Stage] did since [Outstanding.Begin].
func (o *Outstanding) Rollback() {
	kept := o.begunAt - o.first
	for _, s := range slices.Backward(o.staged[kept:]) {
		if s.previous == 0 {
			delete(o.latest, s.path)
		} else {
			o.latest[s.path], o.step(s.previous).isReplaced = s.previous, false
		}
		if paths := o.ephemerals[s.owner]; s.owner != 0 {
			o.keepEphemerals(s.owner, paths[:len(paths)-1])
		}
	}
	o.staged, o.digest.total, o.last.isValid = slices.Delete(o.staged, kept, len(o.staged)), o.begunDigest, false
	if o.quotas != nil {
		o.quotas.rollBack()
	}
}

// Stage adds a change that has passed its checks against o.
func (o *Outstanding) Stage(h *txn.Header, c *txn.Change) {
	switch path := key(c.Path); c.Type {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		s := o.edit(h.Zxid, path)
		s.node = newNode(h, c)
		o.digest.contentChanged(path, &s.node)
		if s.node.IsEphemeral() {
			s.owner, o.ephemerals[h.Session] = h.Session, append(o.ephemerals[h.Session], path)
		}
		child := o.end() - 1
		parent := o.edit(h.Zxid, Parent(path))
		o.step(child).sibling, parent.lastChild = parent.lastChild, child
		parent.node.noteCreate(&o.digest, parent.path, h.Zxid, c.ParentCVersion)
		parent.node.Children++
		if o.quotas != nil {
			chargeCreate(o.quotas, path, c.Data)
		}
	case proto.OpDelete, proto.OpDeleteContainer:
		o.delete(h.Zxid, path)
	case proto.OpSetData, proto.OpReconfig:
		o.charge(path, Usage{Bytes: o.edit(h.Zxid, path).node.setData(&o.digest, path, h, c)})
	case proto.OpSetACL:
		o.edit(h.Zxid, path).node.setACL(&o.digest, path, c)
	}
}

// StageClose ends h's session, and returns the ephemerals that go with it.
func (o *Outstanding) StageClose(h *txn.Header) []string {
	count, _ := o.tree.MeasureEphemerals(h.Session)
	paths := slices.AppendSeq(make([]string, 0, count), o.tree.Names().Paths(o.tree.OwnedBy(h.Session)))
	paths = append(paths, o.ephemerals[h.Session]...)
	owned := paths[:0]
	o.staged = slices.Grow(o.staged, len(paths)+len(paths)/8) // Some parents too.
	for i, path := range paths {
		o.tree.Prefetch(i, len(paths), func(i int) string { return paths[i] })
		if n, ok := o.Get(path); ok && n.IsEphemeral() && n.Owner == h.Session {
			o.delete(h.Zxid, path)
			owned = append(owned, path)
		}
	}
	o.stageSession(h, false)
	return owned
}

// StageOpen begins h's session.
func (o *Outstanding) StageOpen(h *txn.Header) { o.stageSession(h, true) }

func (o *Outstanding) stageSession(h *txn.Header, open bool) {
	o.sessions[h.Session] = outstandingSession{h.Zxid, open}
	o.staged = append(o.staged, step{zxid: h.Zxid, owner: h.Session, isSession: true})
}

func (o *Outstanding) delete(zxid int64, path string) {
	s := o.edit(zxid, path)
	freed := Usage{-1, -int64(len(s.node.Data))}
	o.digest.remove(&s.node)
	s.node, s.exists, s.lastChild = Node{}, false, 0
	parent := o.edit(zxid, Parent(path))
	parent.node.noteDelete(&o.digest, parent.path, zxid)
	parent.node.Children--
	o.charge(path, freed)
}

func (o *Outstanding) charge(path string, change Usage) {
	if o.quotas != nil {
		charge(o.quotas, path, change)
	}
}

// edit returns the transaction's step at path, which holds until the next edit. A create's is always new.
func (o *Outstanding) edit(zxid int64, path string) *step {
	r := o.read(path)
	r.isValid = false
	if r.step >= o.begunAt && r.exists && o.step(r.step).owner == 0 {
		return o.step(r.step)
	}
	var lastChild int
	o.latest[path] = o.end()
	if r.step != 0 {
		o.step(r.step).isReplaced, lastChild = true, o.step(r.step).lastChild
	}
	o.staged = append(o.staged, step{zxid: zxid, path: path, node: r.node, previous: r.step, lastChild: lastChild, exists: true})
	return &o.staged[len(o.staged)-1]
}
