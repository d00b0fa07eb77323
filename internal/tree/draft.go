package tree

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/txn"
)

// Draft is the tree as it will be once every proposal has committed. A write is
// judged against it, so that writes can be pipelined. It only reads its tree,
// and so counts as one of the tree's readers. It is not safe for concurrent use.
type Draft struct {
	tree       *Tree
	digest     digest
	nodes      map[string]draftNode
	sessions   map[int64]draftSession
	ephemerals map[int64][]string // Created by proposals, oldest first.
	staged     []staged           // Oldest first.
	forgotten  int                // How much of staged is spent.

	undo       []undo // For the transaction in hand.
	undoDigest uint64
}

type draftNode struct {
	Node
	zxid   int64
	exists bool
}

type draftSession struct {
	zxid int64
	open bool
}

// staged names what to forget once zxid has committed.
type staged struct {
	zxid  int64
	path  string
	owner int64 // Set if path is a new ephemeral, or if isSession is.
	// isSession marks the start or end of the session owner, and no change to path.
	isSession bool
}

type undo struct {
	before draftNode
	had    bool
}

// NewDraft returns a draft with nothing proposed.
func NewDraft(t *Tree) *Draft {
	return &Draft{
		tree:       t,
		digest:     digest{total: t.Digest()},
		nodes:      map[string]draftNode{},
		sessions:   map[int64]draftSession{},
		ephemerals: map[int64][]string{},
	}
}

// Digest returns what the tree's digest will be.
func (d *Draft) Digest() uint64 { return d.digest.total }

// Get returns the node that will be at path.
func (d *Draft) Get(path string) (Node, bool) {
	if n, ok := d.nodes[key(path)]; ok {
		return n.Node, n.exists
	}
	if n := d.tree.Get(path); n != nil {
		return *n, true
	}
	return Node{}, false
}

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
	d.undo, d.undoDigest = d.undo[:0], d.digest.total
	for ; d.forgotten < len(d.staged) && d.staged[d.forgotten].zxid <= d.tree.zxid; d.forgotten++ {
		d.forget(d.staged[d.forgotten])
	}
	if d.forgotten*2 >= len(d.staged) {
		d.staged, d.forgotten = slices.Delete(d.staged, 0, d.forgotten), 0
	}
}

func (d *Draft) forget(s staged) {
	if s.isSession {
		if d.sessions[s.owner].zxid == s.zxid {
			delete(d.sessions, s.owner)
		}
		return
	}
	if d.nodes[s.path].zxid == s.zxid {
		delete(d.nodes, s.path)
	}
	if s.owner != 0 {
		d.keepEphemerals(s.owner, d.ephemerals[s.owner][1:])
	}
}

func (d *Draft) keepEphemerals(owner int64, paths []string) {
	if d.ephemerals[owner] = paths; len(paths) == 0 {
		delete(d.ephemerals, owner)
	}
}

// Rollback takes back all that [Draft.Stage] did since [Draft.Begin].
func (d *Draft) Rollback() {
	for _, u := range slices.Backward(d.undo) {
		last := len(d.staged) - 1
		s := d.staged[last]
		if d.staged = d.staged[:last]; u.had {
			d.nodes[s.path] = u.before
		} else {
			delete(d.nodes, s.path)
		}
		if paths := d.ephemerals[s.owner]; s.owner != 0 {
			d.keepEphemerals(s.owner, paths[:len(paths)-1])
		}
	}
	d.undo, d.digest.total = d.undo[:0], d.undoDigest
}

// Stage adds a change that has passed its checks against this draft.
func (d *Draft) Stage(h *txn.Header, c *txn.Change) {
	switch path := key(c.Path); c.Type {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		parent, _ := d.Get(Parent(path))
		parent.noteCreate(h.Zxid, c.ParentCVersion)
		parent.Children++
		d.putStat(h.Zxid, Parent(path), parent)
		n := newNode(h, c)
		d.digest.contentChanged(path, &n)
		d.put(path, draftNode{n, h.Zxid, true})
		if n.IsEphemeral() {
			d.staged[len(d.staged)-1].owner = n.Owner
			d.ephemerals[n.Owner] = append(d.ephemerals[n.Owner], path)
		}
	case proto.OpDelete, proto.OpDeleteContainer:
		d.delete(h.Zxid, path)
	case proto.OpSetData, proto.OpReconfig:
		n, _ := d.Get(path)
		n.setData(h, c)
		d.digest.contentChanged(path, &n)
		d.put(path, draftNode{n, h.Zxid, true})
	case proto.OpSetACL:
		n, _ := d.Get(path)
		n.setACL(c)
		d.putStat(h.Zxid, path, n)
	}
}

// StageClose ends h's session, and returns the ephemerals that go with it.
func (d *Draft) StageClose(h *txn.Header) []string {
	owned := []string{}
	for _, path := range append(d.tree.Ephemerals(h.Session), d.ephemerals[h.Session]...) {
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
	d.staged = append(d.staged, staged{zxid: h.Zxid, owner: h.Session, isSession: true})
}

func (d *Draft) delete(zxid int64, path string) {
	parent, _ := d.Get(Parent(path))
	parent.noteDelete(zxid)
	parent.Children--
	d.putStat(zxid, Parent(path), parent)
	n, _ := d.Get(path)
	d.digest.remove(&n)
	d.put(path, draftNode{zxid: zxid})
}

func (d *Draft) putStat(zxid int64, path string, n Node) {
	d.digest.statChanged(path, &n)
	d.put(path, draftNode{n, zxid, true})
}

func (d *Draft) put(path string, n draftNode) {
	before, had := d.nodes[path]
	d.undo = append(d.undo, undo{before, had})
	d.staged = append(d.staged, staged{zxid: n.zxid, path: path})
	d.nodes[path] = n
}
