package tree

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// Draft is the tree as it will be once every proposal has committed. A write is
// judged against it, so that writes can be pipelined. It only reads its tree,
// and so counts as one of the tree's readers. It is not safe for concurrent use.
type Draft struct {
	tree       *Tree
	digest     digest
	sessions   map[int64]draftSession
	ephemerals map[int64][]string // Created by proposals, oldest first.
	quotas     *draftQuotas       // Nil unless they are counted.

	// Steps are numbered from 1, for good. Those before oldest have committed.
	staged        []step
	first, oldest int            // First is the number of staged[0].
	latest        map[string]int // The last step at each path.

	// A write is checked and then staged, so most paths are read twice running.
	last reading

	// Where the transaction in hand began.
	begunAt     int
	begunDigest uint64
}

type draftSession struct {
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

	exists, isReplaced bool
	// isSession marks the start or end of the session owner, and no change to path.
	isSession bool
}

// NewDraft returns a draft with nothing proposed.
func NewDraft(t *Tree) *Draft {
	return &Draft{
		tree:       t,
		digest:     digest{total: t.Digest()},
		first:      1,
		oldest:     1,
		begunAt:    1,
		latest:     map[string]int{},
		sessions:   map[int64]draftSession{},
		ephemerals: map[int64][]string{},
	}
}

// Digest returns what the tree's digest will be.
func (d *Draft) Digest() uint64 { return d.digest.total }

// reading is what a draft holds at a path.
type reading struct {
	path            string
	node            Node
	step            int // Or 0, if the node is the tree's.
	exists, isValid bool
}

// Get returns the node that will be at path.
func (d *Draft) Get(path string) (Node, bool) {
	r := d.read(key(path))
	return r.node, r.exists
}

func (d *Draft) read(path string) *reading {
	r := &d.last
	if r.isValid && r.path == path {
		return r
	}
	r.path, r.isValid, r.step = path, true, d.latest[path]
	if r.step != 0 {
		r.node, r.exists = d.step(r.step).node, d.step(r.step).exists
	} else if _, r.exists = d.tree.find(path, &r.node); !r.exists {
		r.node = Node{}
	}
	return r
}

func (d *Draft) step(number int) *step { return &d.staged[number-d.first] }

func (d *Draft) end() int { return d.first + len(d.staged) }

// IsOpen reports whether session will be open. A follower can apply its start,
// and forward its first write, before the leader's own tree has it.
func (d *Draft) IsOpen(session int64) bool {
	if s, ok := d.sessions[session]; ok {
		return s.open
	}
	return d.tree.HasSession(session)
}

// Begin starts a transaction, and forgets those that have committed.
func (d *Draft) Begin() {
	d.begunAt, d.begunDigest, d.last.isValid = d.end(), d.digest.total, false
	for ; d.oldest < d.end() && d.step(d.oldest).zxid <= d.tree.zxid; d.oldest++ {
		d.forget(d.step(d.oldest))
	}
	if spent := d.oldest - d.first; spent*2 >= len(d.staged) {
		d.staged, d.first = slices.Delete(d.staged, 0, spent), d.oldest
	}
	if d.quotas != nil {
		d.quotas.dropStaleIndex()
	}
}

func (d *Draft) forget(s *step) {
	if s.isSession {
		if d.sessions[s.owner].zxid == s.zxid {
			delete(d.sessions, s.owner)
		}
		return
	}
	if !s.isReplaced {
		delete(d.latest, s.path)
	}
	if s.owner != 0 {
		d.keepEphemerals(s.owner, d.ephemerals[s.owner][1:])
	}
}

func (d *Draft) keepEphemerals(owner int64, paths []string) {
	d.ephemerals[owner] = paths
	if len(paths) == 0 {
		delete(d.ephemerals, owner)
	}
}

// Rollback takes back all that [Draft.Stage] did since [Draft.Begin].
func (d *Draft) Rollback() {
	kept := d.begunAt - d.first
	for _, s := range slices.Backward(d.staged[kept:]) {
		if s.previous == 0 {
			delete(d.latest, s.path)
		} else {
			d.latest[s.path], d.step(s.previous).isReplaced = s.previous, false
		}
		if paths := d.ephemerals[s.owner]; s.owner != 0 {
			d.keepEphemerals(s.owner, paths[:len(paths)-1])
		}
	}
	d.staged, d.digest.total, d.last.isValid = slices.Delete(d.staged, kept, len(d.staged)), d.begunDigest, false
	if d.quotas != nil {
		d.quotas.indexed = min(d.quotas.indexed, d.end())
	}
}

// Stage adds a change that has passed its checks against this draft.
func (d *Draft) Stage(h *txn.Header, c *txn.Change) {
	switch path := key(c.Path); c.Type {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		s := d.edit(h.Zxid, path)
		s.node = newNode(h, c)
		d.digest.contentChanged(path, &s.node)
		if s.node.IsEphemeral() {
			s.owner, d.ephemerals[h.Session] = h.Session, append(d.ephemerals[h.Session], path)
		}
		parent := d.edit(h.Zxid, Parent(path))
		parent.node.noteCreate(h.Zxid, c.ParentCVersion)
		parent.node.Children++
		d.digest.statChanged(parent.path, &parent.node)
		if d.quotas != nil {
			chargeCreate(d.quotas, path, c.Data)
		}
	case proto.OpDelete, proto.OpDeleteContainer:
		d.delete(h.Zxid, path)
	case proto.OpSetData, proto.OpReconfig:
		n := &d.edit(h.Zxid, path).node
		growth := int64(len(c.Data) - len(n.Data))
		n.setData(h, c)
		d.digest.contentChanged(path, n)
		d.charge(path, Usage{Bytes: growth})
	case proto.OpSetACL:
		n := &d.edit(h.Zxid, path).node
		n.setACL(c)
		d.digest.statChanged(path, n)
	}
}

// StageClose ends h's session, and returns the ephemerals that go with it.
func (d *Draft) StageClose(h *txn.Header) []string {
	owned, paths := []string{}, append(d.tree.Ephemerals(h.Session), d.ephemerals[h.Session]...)
	d.staged = slices.Grow(d.staged, len(paths))
	for _, path := range paths {
		if n, ok := d.Get(path); ok && n.IsEphemeral() && n.Owner == h.Session {
			d.delete(h.Zxid, path)
			owned = append(owned, path)
		}
	}
	d.stageSession(h, false)
	return owned
}

// StageOpen begins h's session.
func (d *Draft) StageOpen(h *txn.Header) { d.stageSession(h, true) }

func (d *Draft) stageSession(h *txn.Header, open bool) {
	d.sessions[h.Session] = draftSession{h.Zxid, open}
	d.staged = append(d.staged, step{zxid: h.Zxid, owner: h.Session, isSession: true})
}

func (d *Draft) delete(zxid int64, path string) {
	s := d.edit(zxid, path)
	freed := Usage{-1, -int64(len(s.node.Data))}
	d.digest.remove(&s.node)
	s.node, s.exists = Node{}, false
	parent := d.edit(zxid, Parent(path))
	parent.node.noteDelete(zxid)
	parent.node.Children--
	d.digest.statChanged(parent.path, &parent.node)
	d.charge(path, freed)
}

func (d *Draft) charge(path string, change Usage) {
	if d.quotas != nil {
		charge(d.quotas, path, change)
	}
}

// edit returns the transaction's step at path, which holds until the next edit.
func (d *Draft) edit(zxid int64, path string) *step {
	r := d.read(path)
	r.isValid = false
	if r.step >= d.begunAt && d.step(r.step).owner == 0 {
		d.step(r.step).exists = true
		return d.step(r.step)
	}
	d.latest[path] = d.end()
	if r.step != 0 {
		d.step(r.step).isReplaced = true
	}
	d.staged = append(d.staged, step{zxid: zxid, path: path, node: r.node, previous: r.step, exists: true})
	return &d.staged[len(d.staged)-1]
}
