package client

import (
	"context"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file visits a subtree in order, while it reads ahead of the visitor.
//
// Invariant: it holds the names in the directories above the znode that is being
// visited, and about readAheadBytes more. To keep to that, it asks for a znode's
// Stat first, which tells what its data and its listing will take. Where every znode
// is to be listed, the listing comes with the Stat, and is dropped if there is no room.

const (
	readAheadBytes = 8 << 20
	// minRoundBytes keeps a subtree moving while znodes that come after it fill the read-ahead.
	minRoundBytes = 32 << 10
	entryBytes    = 256
	// listedNameBytes is a guess, since a Stat gives only the number of names.
	listedNameBytes = 64
)

// Traversal says how to go through a subtree. The order is depth first, with
// parents before their children, and siblings sorted by their bytes.
type Traversal struct {
	Root     string
	Depth    int    // How many levels below the root are visited; 0 is all.
	Skip     string // This znode is left out with its subtree, unless it is the root.
	Backward bool   // Whether the order is reversed, so that children come first.
	// ListsLeaves asks even a znode without children for them. Apache 3.8.0
	// tells only then that it may not be read.
	ListsLeaves       bool
	Watch             bool // Whether to set a watch on each znode's children.
	WithData, WithACL bool
}

// Visit is a znode as a [Traversal] found it.
type Visit struct {
	Node
	Path   string
	Code   proto.Code // Unless it is OK, the znode was not read whole, and nothing below it is visited.
	Depth  int
	IsLast bool // Whether no sibling is known to follow.
}

// entry is a znode between its first request and the end of its subtree's visits.
// It has no path, since those of a deep tree add up to the square of its depth.
type entry struct {
	Node
	code              proto.Code
	parent            *entry
	name              string
	pathLength, depth int
	bytes             int // What it takes of the read-ahead.
	isListed, isRead  bool
	unasked           listing
	asked             []*entry // The children that are not yet visited.
}

func (e *entry) path() string {
	var small [256]byte
	b := slices.Grow(small[:0], e.pathLength)[:e.pathLength]
	for ; e.parent != nil; e = e.parent {
		start := e.pathLength - len(e.name)
		b[start-1] = '/'
		copy(b[start:], e.name)
	}
	copy(b, e.name)
	return string(b)
}

func (e *entry) isExhausted() bool { return len(e.asked) == 0 && e.unasked.isEmpty() }

type traverser struct {
	Traversal
	pipeline *Pipeline
	visit    func(*Visit) error
	visited  Visit

	todo    []*entry // Those with a request still to be sent, the most urgent last.
	round   []*entry // Those with requests in flight, in order.
	current *entry   // The one whose children are being visited.
	held    int
}

// Traverse calls visit for each znode, but for those that vanish meanwhile. A missing
// root is visited, with its code. The visitor may use the pipeline, and must not
// keep its argument. The replies to its requests are handled before this returns.
func (p *Pipeline) Traverse(ctx context.Context, how Traversal, visit func(*Visit) error) error {
	root := &entry{name: how.Root, pathLength: len(how.Root)}
	t := &traverser{Traversal: how, pipeline: p, visit: visit, current: &entry{asked: []*entry{root}}}
	err := t.askStat(ctx, root, how.Root)
	for err == nil && t.current != nil {
		err = t.step(ctx)
	}
	if err != nil {
		p.Abandon()
		return err
	}
	return p.Wait(ctx)
}

// step ends a round of requests, and visits what is ready while the next is in flight.
func (t *traverser) step(ctx context.Context) error {
	if err := t.pipeline.Wait(ctx); err != nil {
		return err
	}
	// What the round has found comes before all that it left unasked.
	for _, e := range slices.Backward(t.round) {
		if !e.isRead || !e.unasked.isEmpty() {
			t.todo = append(t.todo, e)
		}
	}
	clear(t.round)
	t.round = t.round[:0]
	if err := t.askRound(ctx); err != nil {
		return err
	}
	t.pipeline.flush()
	return t.visitReady()
}

func (t *traverser) askRound(ctx context.Context) (err error) {
	limit := t.held + max((readAheadBytes-t.held)/4, minRoundBytes)
	for err == nil && len(t.todo) > 0 && len(t.round) < MaxInFlight && t.held < limit {
		last := len(t.todo) - 1
		switch e := t.todo[last]; {
		case !e.isRead:
			t.todo = slices.Delete(t.todo, last, last+1)
			err = t.askContents(ctx, e)
		case e.unasked.isEmpty():
			t.todo = slices.Delete(t.todo, last, last+1)
		default:
			err = t.askChild(ctx, e)
		}
	}
	return err
}

func (t *traverser) askChild(ctx context.Context, parent *entry) error {
	e := &entry{parent: parent, name: parent.unasked.take(), depth: parent.depth + 1}
	if e.pathLength = parent.pathLength + 1 + len(e.name); parent.pathLength == len("/") {
		e.pathLength--
	}
	path := e.path()
	if path == t.Skip {
		return nil
	}
	parent.asked = append(parent.asked, e)
	return t.askStat(ctx, e, path)
}

func (t *traverser) hold(e *entry, bytes int) {
	e.bytes += bytes
	t.held += bytes
	t.round = append(t.round, e)
}

func (t *traverser) askStat(ctx context.Context, e *entry, path string) error {
	t.hold(e, entryBytes+len(e.name))
	if t.ListsLeaves {
		return t.pipeline.send(ctx, proto.Request{Op: proto.OpGetChildren2, Path: path, Watch: t.Watch}, 0, func(raw rawReply) error {
			if err := t.noteStatAndListing(e, raw); err != nil {
				return t.pipeline.explain(err, e.path())
			}
			return nil
		})
	}
	return t.pipeline.Send(ctx, proto.Request{Op: proto.OpExists, Path: path}, 0, func(reply Reply) error {
		e.code, e.Stat = reply.Code, reply.Stat
		e.isRead = !t.lacksContents(e)
		return nil
	})
}

func (t *traverser) noteStatAndListing(e *entry, raw rawReply) error {
	names, stat, err := decodeListing(raw)
	e.code, e.Stat = raw.Code, stat
	if e.isListed = names.isEmpty() || !t.descends(e); !e.isListed && t.held < readAheadBytes {
		e.unasked, e.isListed = names.sorted(t.Backward), true
		e.bytes += len(raw.body)
		t.held += len(raw.body)
	}
	e.isRead = !t.lacksContents(e)
	return err
}

func (t *traverser) lacksContents(e *entry) bool {
	return e.code == proto.OK && (t.lists(e) || t.WithData || t.WithACL)
}

func (t *traverser) descends(e *entry) bool { return t.Depth == 0 || e.depth < t.Depth }

func (t *traverser) lists(e *entry) bool {
	return !e.isListed && (t.Watch || e.Stat.NumChildren > 0 && t.descends(e))
}

func (t *traverser) askContents(ctx context.Context, e *entry) error {
	var ops []proto.Op
	if t.lists(e) {
		ops = append(ops, proto.OpGetChildren)
	}
	if t.WithData {
		ops = append(ops, proto.OpGetData)
	}
	if t.WithACL {
		ops = append(ops, proto.OpGetACL)
	}
	path, due, total := e.path(), len(ops), 0
	handle := func(raw rawReply) error {
		due--
		e.isRead = due == 0
		if err := t.note(e, raw); err != nil {
			return t.pipeline.explain(err, e.path())
		}
		return nil
	}
	for _, op := range ops {
		bytes := e.replyBytes(op)
		total += bytes
		if err := t.pipeline.send(ctx, proto.Request{Op: op, Path: path, Watch: t.Watch && op == proto.OpGetChildren}, bytes, handle); err != nil {
			return err
		}
	}
	t.hold(e, total)
	return nil
}

func (e *entry) replyBytes(op proto.Op) int {
	switch op {
	case proto.OpGetChildren:
		return max(int(e.Stat.NumChildren), 0) * listedNameBytes
	case proto.OpGetData:
		return max(int(e.Stat.DataLength), 0)
	}
	return 0
}

func (t *traverser) note(e *entry, raw rawReply) (err error) {
	var reply Reply
	switch {
	case e.code != proto.OK:
	case raw.Code != proto.OK:
		e.code, e.unasked = raw.Code, listing{}
	case raw.op == proto.OpGetData:
		reply, err = raw.decode()
		e.Data, e.Stat = reply.Data, reply.Stat
	case raw.op == proto.OpGetACL:
		reply, err = raw.decode()
		e.ACL = reply.ACL
	case t.descends(e):
		var names listing
		names, _, err = decodeListing(raw)
		e.unasked = names.sorted(t.Backward)
	}
	return err
}

// visitReady goes on until the next znode in order has not been read.
func (t *traverser) visitReady() (err error) {
	for err == nil {
		switch dir := t.current; {
		case dir.isExhausted():
			if t.Backward {
				err = t.call(dir)
			}
			if t.current = dir.parent; dir.parent == nil {
				return err
			}
		case len(dir.asked) == 0 || !dir.asked[0].isRead:
			return nil
		default:
			t.current = dir.asked[0]
			dir.asked[0], dir.asked = nil, dir.asked[1:]
			if t.held -= t.current.bytes; !t.Backward {
				err = t.call(t.current)
			}
		}
	}
	return err
}

func (t *traverser) call(e *entry) error {
	if e.code == proto.NoNode && e.parent != nil {
		return nil
	}
	isLast := e.parent == nil || e.parent.unasked.isEmpty() && !slices.ContainsFunc(e.parent.asked, func(next *entry) bool { return next.code != proto.NoNode })
	t.visited = Visit{e.Node, e.path(), e.code, e.depth, isLast}
	e.Data, e.ACL = nil, nil
	return t.visit(&t.visited)
}
