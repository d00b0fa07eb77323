package tree

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// Event is a change that watchers may be told of.
type Event struct {
	Type proto.EventType
	Path string
	ACL  acl.List // Decides who may be told.
}

// Outcome is what a transaction did.
type Outcome struct {
	Events []Event
	// Stats has an entry for the transaction, or for each part of a multi: the
	// node's Stat just after that change.
	Stats []proto.Stat

	// AfterPart, if set, follows each part of a multi and each ephemeral of a session's end. It
	// may let others read the tree, who must pass over what [Tree.ShowsPartOf] the transaction.
	AfterPart func()
}

func (o *Outcome) endPart() {
	if o.AfterPart != nil {
		o.AfterPart()
	}
}

// ShowsPartOf reports whether a read of the znode at path, or of its absence, may differ from what it
// was before the transaction with this zxid, which is in progress or has just fired its events.
func (t *Tree) ShowsPartOf(zxid int64, path string) bool {
	var n Node
	if !t.Load(path, &n) && !t.Load(Parent(path), &n) {
		return true
	}
	// Neither a create at the counter's limit nor a quota's usage leaves a zxid.
	return max(n.Mzxid, n.Pzxid) >= zxid || n.CVersion == math.MaxInt32 || strings.HasPrefix(path, QuotaPath)
}

func (o *Outcome) event(event proto.EventType, path string, list acl.List) {
	o.Events = append(o.Events, Event{event, cmp.Or(path, "/"), list})
}

// Apply applies x, copies any data that x does not own, and overwrites out. It checks nothing and cannot fail: a
// snapshot that Apache wrote under load may hold any part of x already, so
// each rule sets absolute values and passes over a node that is absent.
func (t *Tree) Apply(x *txn.Txn, out *Outcome) {
	out.Events, out.Stats = out.Events[:0], out.Stats[:0]
	t.zxid = x.Zxid
	switch {
	case x.Failed():
	case x.Type == proto.OpCreateSession:
		t.sessions[x.Session] = x.TimeoutMs
		if delete(t.verifiers, x.Session); x.Verifier != "" {
			t.verifiers[x.Session] = x.Verifier
		}
	case x.Type == proto.OpCloseSession:
		delete(t.sessions, x.Session)
		delete(t.verifiers, x.Session)
		count, _ := t.MeasureEphemerals(x.Session)
		out.Events = slices.Grow(out.Events, 2*count)
		for i, path := range x.Ephemerals {
			t.Prefetch(i, len(x.Ephemerals), func(i int) string { return x.Ephemerals[i] })
			t.delete(x.Zxid, path, out)
			out.endPart()
		}
		for o := t.ephemerals[x.Session]; o != nil && len(o.refs) > 0; out.endPart() {
			t.delete(x.Zxid, t.pathOf(o.refs[len(o.refs)-1]), out)
		}
	case x.Type == proto.OpMulti:
		out.Events, out.Stats = slices.Grow(out.Events, 2*len(x.Parts)), slices.Grow(out.Stats, len(x.Parts))
		for i := range x.Parts {
			t.Prefetch(i, len(x.Parts), func(i int) string { return x.Parts[i].Path })
			t.change(&x.Header, &x.Parts[i], x.OwnsData, out)
			out.endPart()
		}
	default:
		t.change(&x.Header, &x.Change, x.OwnsData, out)
	}
}

// SetConfig stores the membership at [ConfigPath], as each member of an ensemble
// does for itself. It is no transaction, and the digest does not cover it.
func (t *Tree) SetConfig(text string, version, nowMs int64) {
	change := txn.Change{Type: proto.OpSetData, Path: ConfigPath, Data: []byte(text), Version: -1}
	t.change(&txn.Header{Zxid: version, TimeMs: nowMs}, &change, true, &Outcome{})
}

func (t *Tree) change(h *txn.Header, c *txn.Change, ownsData bool, out *Outcome) {
	if !ownsData && len(c.Data) > MaxPackedData {
		copied := *c
		copied.Data, c = bytes.Clone(c.Data), &copied
	}
	var n Node
	switch path := key(c.Path); c.Type {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		n = t.create(h, c, path, out)
	case proto.OpDelete, proto.OpDeleteContainer:
		t.delete(h.Zxid, path, out)
	case proto.OpSetData, proto.OpReconfig:
		if r, found := t.find(path, &n); found {
			growth := n.setData(&t.digest, path, h, c)
			t.nodes.Store(r, (*slab.Node)(&n))
			t.expiries.set(r, &n)
			t.dataSize += growth
			charge(t, path, Usage{Bytes: growth})
			out.event(proto.NodeDataChanged, path, n.ACL)
		}
	case proto.OpSetACL:
		if r, found := t.find(path, &n); found {
			n.setACL(&t.digest, path, c)
			t.nodes.Store(r, (*slab.Node)(&n))
		}
	}
	out.Stats = append(out.Stats, n.ClientStat())
}

func (t *Tree) storeCounters(r slab.Ref, path string, n *Node) {
	t.nodes.StoreCounters(r, (*slab.Node)(n))
	t.noteCounter(path, n)
}

// create returns the zero Node unless it has made one.
func (t *Tree) create(h *txn.Header, c *txn.Change, path string, out *Outcome) Node {
	var parent Node
	parentPath := Parent(path)
	parentRef, found := t.find(parentPath, &parent)
	if !found || !strings.HasPrefix(path, "/") {
		return Node{}
	}
	parent.noteCreate(&t.digest, parentPath, h.Zxid, c.ParentCVersion)
	t.storeCounters(parentRef, parentPath, &parent)
	n := newNode(h, c)
	if !t.insert(parentRef, path, &n) {
		t.createAgain(path, &n)
		return Node{}
	}
	parent.Children++
	t.expiries.set(parentRef, &parent)
	chargeCreate(t, path, c.Data)
	out.event(proto.NodeCreated, path, c.ACL)
	out.event(proto.NodeChildrenChanged, parentPath, parent.ACL)
	return n
}

// createAgain repairs a node that a fuzzy snapshot already had. The snapshot's tables
// may have lacked its ACL, or the session that shows it to be an ephemeral.
func (t *Tree) createAgain(path string, created *Node) {
	var n Node
	r, _ := t.find(path, &n)
	t.unlist(r, path, &n)
	if n.ACL = created.ACL; n.Owner == created.Owner {
		n.Kind = created.Kind
	}
	t.list(r, path, &n)
	t.nodes.Store(r, (*slab.Node)(&n))
}

func (t *Tree) delete(zxid int64, path string, out *Outcome) {
	var parent, n Node
	parentPath := Parent(path)
	parentRef, found := t.find(parentPath, &parent)
	if !found {
		return
	}
	parent.noteDelete(&t.digest, parentPath, zxid)
	t.storeCounters(parentRef, parentPath, &parent)
	if r, _ := t.find(path, &n); r != slab.Root {
		out.event(proto.NodeDeleted, path, n.ACL)
		out.event(proto.NodeChildrenChanged, parentPath, parent.ACL)
		t.remove(r, path)
		parent.Children--
		t.expiries.set(parentRef, &parent)
	}
}
