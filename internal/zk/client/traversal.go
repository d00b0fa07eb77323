package client

import (
	"context"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file visits a subtree in order, while it reads ahead of the visitor.
//
// Invariant: it holds a page of each directory above the znode that is being visited, and
// about readAheadBytes more. To keep to that, it learns a znode's Stat first, which tells
// what its data and its listing will take. Where a server has pages, those bring the Stats.
// Where it has none and every znode is to be listed, the listing comes with the Stat, and
// is dropped if there is no room.

const (
	readAheadBytes = 8 << 20
	// minRoundBytes keeps a subtree moving while znodes that come after it fill the read-ahead.
	minRoundBytes = 32 << 10
	entryBytes    = 256
	// listedNameBytes is a guess, since a Stat gives only the number of names.
	listedNameBytes = 64
	// A server's page stops at the larger of minPageBytes and its share of the listing.
	minPageBytes    = 1 << 20
	pagesPerListing = 16
)

// Traversal says how to go through a subtree. The order is depth first, with
// parents before their children, and siblings sorted by their bytes.
type Traversal struct {
	Root  string
	Depth int    // How many levels below the root are visited; 0 is all.
	Skip  string // This znode is left out with its subtree, unless it is the root.
	// ChildrenFirst visits a znode after its subtree, and not before.
	ChildrenFirst bool
	// ChecksLeaves finds out even of a znode without children whether it may be read.
	// Apache 3.8.0 tells that only when it is listed.
	ChecksLeaves      bool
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
	isPageDenied      bool // Then it is asked for again, without Stats.
	unasked           page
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

func (e *entry) isExhausted() bool { return len(e.asked) == 0 && e.unasked.isOver() }

type traverser struct {
	Traversal
	pipeline *Pipeline
	hasPages bool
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
func (p *Pipeline) Traverse(ctx context.Context, how Traversal, visit func(*Visit) error) (err error) {
	root := &entry{name: how.Root, pathLength: len(how.Root)}
	t := &traverser{Traversal: how, pipeline: p, visit: visit, current: &entry{asked: []*entry{root}}}
	if t.hasPages, err = p.hasPages(ctx, how.Root); err == nil {
		err = t.askStat(ctx, root, t.hasPages)
	}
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
		if !e.isRead || !e.unasked.isOver() {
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
	for taken := 0; err == nil && len(t.todo) > 0 && taken < MaxInFlight && t.held < limit; taken++ {
		last := len(t.todo) - 1
		e := t.todo[last]
		if e.isRead && !e.unasked.isEmpty() {
			err = t.askChild(ctx, e)
			continue
		}
		switch t.todo = slices.Delete(t.todo, last, last+1); {
		case !e.isRead:
			err = t.askContents(ctx, e)
		case e.unasked.next != nil: // That page takes the room of the one before, and is work enough for a round.
			t.hold(e, 0)
			return t.askPage(ctx, e, 0, func(raw rawReply) error { return t.noteLaterPage(e, raw) })
		}
	}
	return err
}

func (t *traverser) askChild(ctx context.Context, parent *entry) error {
	hasStat := parent.unasked.hasStats()
	name, stat := parent.unasked.take()
	e := &entry{Node: Node{Stat: stat}, parent: parent, name: string(name), depth: parent.depth + 1}
	if e.pathLength = parent.pathLength + 1 + len(e.name); parent.pathLength == len("/") {
		e.pathLength--
	}
	if e.pathLength == len(t.Skip) && e.path() == t.Skip {
		return nil
	}
	if parent.asked = append(parent.asked, e); !hasStat {
		return t.askStat(ctx, e, t.ChecksLeaves && !t.hasPages)
	}
	if t.lacksContents(e) {
		return t.askContents(ctx, e)
	}
	e.isRead = true
	t.count(e, entryBytes+len(e.name))
	return nil
}

// count charges e for a part of the read-ahead.
func (t *traverser) count(e *entry, bytes int) {
	e.bytes += bytes
	t.held += bytes
}

// hold is count for an entry with requests in this round.
func (t *traverser) hold(e *entry, bytes int) {
	if e.bytes == 0 {
		bytes += entryBytes + len(e.name)
	}
	t.count(e, bytes)
	t.round = append(t.round, e)
}

func (t *traverser) askStat(ctx context.Context, e *entry, withPage bool) error {
	t.hold(e, 0)
	if withPage {
		return t.askPage(ctx, e, 0, func(raw rawReply) error { return t.noteStatAndPage(e, raw) })
	}
	return t.pipeline.Send(ctx, proto.Request{Op: proto.OpExists, Path: e.path()}, 0, func(reply Reply) error {
		e.code, e.Stat = reply.Code, reply.Stat
		e.isRead = !t.lacksContents(e)
		return nil
	})
}

func (t *traverser) askPage(ctx context.Context, e *entry, bytes int, note func(rawReply) error) error {
	q := pageQuery{path: e.path(), after: e.unasked.next, watch: t.Watch && !e.isListed}
	q.details.WithStat = !e.isPageDenied
	details := q.details
	return t.pipeline.send(ctx, q.request(t.hasPages), bytes, func(raw rawReply) error {
		e.isPageDenied = mayBeRefusedForChild(raw, details)
		return note(raw)
	})
}

func (t *traverser) decodePage(e *entry, raw rawReply) (page, proto.Stat, error) {
	names, stat, err := decodePage(raw)
	if err != nil {
		err = t.pipeline.explain(err, e.path())
	}
	return names, stat, err
}

func (t *traverser) noteStatAndPage(e *entry, raw rawReply) error {
	if e.isPageDenied {
		return nil
	}
	names, stat, err := t.decodePage(e, raw)
	e.code, e.Stat = raw.Code, stat
	if e.isListed = names.isOver() || !t.descends(e); !e.isListed && t.held < readAheadBytes {
		e.unasked, e.isListed = names, true
		t.count(e, len(raw.body))
	}
	e.isRead = !t.lacksContents(e)
	return err
}

// noteLaterPage fails the traversal for a refusal, since e may have been visited as readable.
func (t *traverser) noteLaterPage(e *entry, raw rawReply) (err error) {
	switch {
	case e.isPageDenied:
	case raw.Code == proto.OK || raw.Code == proto.NoNode:
		e.unasked, _, err = t.decodePage(e, raw)
	default:
		err = &RefusedError{e.path(), raw.Code}
	}
	return err
}

func (t *traverser) lacksContents(e *entry) bool {
	return e.code == proto.OK && (t.lists(e) || t.WithData || t.WithACL)
}

func (t *traverser) descends(e *entry) bool { return t.Depth == 0 || e.depth < t.Depth }

func (t *traverser) lists(e *entry) bool {
	return !e.isListed && (t.Watch || e.isPageDenied || e.Stat.NumChildren > 0 && t.descends(e))
}

// askContents starts again if the first page is denied.
func (t *traverser) askContents(ctx context.Context, e *entry) (err error) {
	var due, total int
	note := func(raw rawReply) error {
		due--
		e.isRead = due == 0 && !e.isPageDenied
		return t.noteContents(e, raw)
	}
	ask := func(op proto.Op, bytes int) {
		if total += bytes; err == nil {
			err = t.pipeline.send(ctx, proto.Request{Op: op, Path: e.path()}, bytes, note)
		}
	}
	lists := t.lists(e)
	for _, isAsked := range [...]bool{lists, t.WithData, t.WithACL} {
		if isAsked {
			due++
		}
	}
	if lists {
		total = t.pageBytes(e)
		err = t.askPage(ctx, e, total, note)
	}
	if t.WithData {
		ask(proto.OpGetData, max(int(e.Stat.DataLength), 0))
	}
	if t.WithACL {
		ask(proto.OpGetACL, 0)
	}
	t.hold(e, total)
	return err
}

func (t *traverser) pageBytes(e *entry) int {
	children := max(int(e.Stat.NumChildren), 0)
	if !t.hasPages {
		return children * listedNameBytes
	}
	all := children * (listedNameBytes + proto.StatSize)
	return min(all, max(all/pagesPerListing, minPageBytes))
}

func (t *traverser) noteContents(e *entry, raw rawReply) (err error) {
	switch {
	case e.code != proto.OK || e.isPageDenied:
	case raw.Code != proto.OK:
		e.code, e.unasked = raw.Code, page{}
	case raw.op == proto.OpGetData || raw.op == proto.OpGetACL:
		reply, err := raw.decode()
		if err != nil {
			return t.pipeline.explain(err, e.path())
		}
		if e.ACL = reply.ACL; raw.op == proto.OpGetData {
			e.Data, e.Stat = reply.Data, reply.Stat
		}
	default:
		if e.isListed = true; t.descends(e) {
			t.count(e, max(len(raw.body)-t.pageBytes(e), 0)) // Long names outgrow the guess.
			e.unasked, e.Stat, err = t.decodePage(e, raw)
		}
	}
	return err
}

// visitReady goes on until the next znode in order has not been read.
func (t *traverser) visitReady() (err error) {
	for err == nil {
		switch dir := t.current; {
		case dir.isExhausted():
			if t.ChildrenFirst {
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
			if t.held -= t.current.bytes; !t.ChildrenFirst {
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
	isLast := e.parent == nil || e.parent.unasked.isOver() && !slices.ContainsFunc(e.parent.asked, func(next *entry) bool { return next.code != proto.NoNode })
	t.visited = Visit{e.Node, e.path(), e.code, e.depth, isLast}
	e.Data, e.ACL = nil, nil
	return t.visit(&t.visited)
}
