package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

const (
	defaultVersions     = 100
	defaultVersionBytes = 16 << 20
)

// VersionKinds says which changes a [VersionQuery] asks for.
type VersionKinds int

// The choices of a query.
const (
	OwnAndChildren  VersionKinds = iota // Both of the following.
	OwnChanges                          // Each create, setData, setACL and delete of the znode.
	DeletedChildren                     // Each delete of a direct child.
)

// VersionCursor is a place in history, from which a query goes back.
type VersionCursor struct {
	// Timeline is 0 for the newest.
	Timeline int
	// Zxid is the newest transaction to look at, or 0 for the timeline's tip. It may lie in one that the timeline descends from.
	Zxid Zxid
	// Parts, unless it is 0, limits that transaction to its first so many changes.
	Parts int
}

// IsNewerThan compares two places in one history.
func (c VersionCursor) IsNewerThan(other VersionCursor) bool {
	return cmp.Or(cmp.Compare(c.Zxid, other.Zxid), cmp.Compare(cmp.Or(c.Parts, math.MaxInt), cmp.Or(other.Parts, math.MaxInt))) > 0
}

// VersionQuery asks for the history of one znode.
type VersionQuery struct {
	Path  string
	Kinds VersionKinds
	From  VersionCursor
	// Limit is the most versions in a page, and 100 if it is 0.
	Limit int
	// MaxBytes bounds their data, ACLs and paths, and is 16 MiB if it is 0. A page has room for one version of any size.
	MaxBytes int64
	// OneCore keeps the decoding to one core, for a server that has clients to serve.
	OneCore bool
	// Progress may be nil. It is told how many of a timeline's stored bytes have been searched or ruled out.
	Progress func(timeline int, done, total int64)
}

// Version is one change to a znode.
type Version struct {
	// Change has the path, and the data or ACL. Its type is one of the creates or
	// deletes, or else setData, reconfig or setACL.
	txn.Change
	// Within is the type of the whole transaction, which differs in a multi or a closeSession.
	Within proto.Op

	Timeline int
	Zxid     Zxid
	Time     time.Time
	Session  int64
	Cxid     int32
	// Author is nil if it is unknown.
	Author *txn.Author

	part          int // Its place among the transaction's changes.
	needsLookBack bool
}

// Older returns where the versions before v begin.
func (v *Version) Older() VersionCursor {
	if v.part == 0 {
		return VersionCursor{Timeline: v.Timeline, Zxid: v.Zxid - 1}
	}
	return VersionCursor{v.Timeline, v.Zxid, v.part}
}

// PageEnd says why a [VersionPage] ends.
type PageEnd string

// The ends of a page.
const (
	EndLimit  PageEnd = "limit"  // The page is full. There may be older versions.
	EndWindow PageEnd = "window" // The bucket has no older transactions: they have expired, or there were none.
	EndGap    PageEnd = "gap"    // Some transactions are absent.
	EndDamage PageEnd = "damage" // Some transactions cannot be read.
)

// VersionPage is an unbroken stretch of a znode's history.
type VersionPage struct {
	// Versions is newest first.
	Versions []Version
	End      PageEnd
	// Tip is the last transaction of the timeline in which the search began.
	Tip Zxid
	// Reached is the newest place that was not searched.
	Reached VersionCursor
	// Next is where the next page begins, past any gap or damage. It is nil if nothing older can be read.
	Next *VersionCursor
	// Damage is set with [EndDamage].
	Damage error
}

// ReadVersions returns the newest versions of a znode, going back through each fork to the
// history that it was made from. It holds up to twice q.MaxBytes, besides what any download does.
//
// It cannot show a delete that no transaction names: that of an ephemeral znode by
// a fork, or by a closeSession that was logged without its list.
func (b *Bucket) ReadVersions(ctx context.Context, q VersionQuery) (VersionPage, error) {
	if q.Limit < 0 || q.MaxBytes < 0 || q.From.Timeline < 0 || q.From.Zxid < 0 || q.From.Parts < 0 {
		return VersionPage{}, errors.New("a query for versions has a negative limit or cursor")
	}
	t, err := b.Latest(ctx)
	if n := q.From.Timeline; err == nil && n > t.Timeline {
		err = fmt.Errorf("%w: %s has no timeline %d; its newest is %d", ErrNoPoint, b, n, t.Timeline)
	} else if err == nil && n != 0 && n != t.Timeline {
		t, err = b.timeline(ctx, n)
	}
	if err != nil {
		return VersionPage{}, err
	}
	s := &versionSearch{query: q, room: room{cmp.Or(q.Limit, defaultVersions), cmp.Or(q.MaxBytes, defaultVersionBytes)}}
	if err := s.enter(ctx, b, t, q.From.Zxid); err != nil {
		return VersionPage{}, err
	}
	s.reached, s.page.Tip = min(s.reached, s.tip), Zxid(s.tip)
	for s.page.End == "" {
		if err := s.step(ctx); err != nil {
			return VersionPage{}, err
		}
	}
	return s.page, nil
}

// versionSearch goes back through one timeline after another.
type versionSearch struct {
	*timelineView
	query VersionQuery
	page  VersionPage
	room  room
	// reached is the newest zxid that has yet to be searched.
	reached   int64
	lookBacks []lookBack
	total     int64 // The stored bytes that there were to search in this timeline.
}

// enter moves to a zxid of t, or to its tip if that is 0.
func (s *versionSearch) enter(ctx context.Context, b *Bucket, t Timeline, at Zxid) (err error) {
	if s.timelineView, err = b.view(ctx, t); err == nil {
		s.reached, s.total = cmp.Or(int64(at), s.tip), 0
	}
	return err
}

func (s *versionSearch) here() VersionCursor {
	return VersionCursor{Timeline: s.timeline.Timeline, Zxid: Zxid(s.reached)}
}

// step searches as much of the timeline as is unbroken, and then ends the page or enters the timeline before.
func (s *versionSearch) step(ctx context.Context) error {
	if err := s.try(ctx, func() error { return s.advance(ctx) }); err != nil && !errors.Is(err, errNoRoute) {
		return err
	}
	if err := s.try(ctx, func() error { return s.findAuthors(ctx) }); err != nil || s.page.End != "" {
		return err
	}
	// An adopted timeline lacks what its server did before it shipped there.
	if t := s.timeline; s.reached > int64(t.Base) || t.Origin == Adopted && s.reached > int64(t.ForkedAt) {
		return s.endAtGap(ctx)
	}
	if entered, err := s.enterParent(ctx); entered || err != nil {
		return err
	}
	s.page.End, s.page.Reached = EndWindow, s.here()
	return nil
}

func (s *versionSearch) advance(ctx context.Context) error {
	base := int64(s.timeline.Base)
	err := s.search(ctx, s.usable.backward(s.reached, base))
	switch {
	case s.page.End != "":
		return nil
	case err != nil:
		return err
	case s.reached > base && slices.ContainsFunc(s.listed.snapshots, func(o objectInfo) bool { return o.last < s.reached }):
		return errNoRoute // Without an older snapshot this is where retention has cut, and another listing would be wasted.
	}
	return nil
}

// enterParent moves to where the timeline was forked from, which an operator may have chosen in any earlier one.
// No two timelines of a cluster share a zxid, so that is the last one to begin by then.
func (s *versionSearch) enterParent(ctx context.Context) (entered bool, err error) {
	child := s.timeline
	for n := child.Timeline - 1; n > 0; n-- {
		switch t, err := s.bucket.timeline(ctx, n); {
		case isUnreadable(err):
			s.page.End, s.page.Reached, s.page.Damage = EndDamage, s.here(), err
			return true, nil
		case isUnusable(err) || err == nil && t.Cluster != child.Cluster:
			return false, nil
		case err != nil:
			return false, err
		case child.ForkedAt != 0 && t.Base <= child.ForkedAt:
			return true, s.enter(ctx, s.bucket, t, min(child.ForkedAt, cmp.Or(s.query.From.Zxid, child.ForkedAt)))
		}
	}
	return false, nil
}

// endAtGap looks for the next transaction that can be read. If there is none, the gap is the start of the window.
func (s *versionSearch) endAtGap(ctx context.Context) error {
	s.page.Reached = s.here()
	for {
		older := furthest(s.usable.without(func(o objectInfo) bool { return o.after >= s.reached || o.last <= int64(s.timeline.Base) }).segments)
		s.page.Damage = cmp.Or(s.page.Damage, s.damageBetween(older.last, s.reached))
		if older.key != "" {
			s.reached = min(s.reached, older.last)
			s.page.Next = new(s.here())
			break
		}
		from := s.page.Reached
		entered, err := s.enterParent(ctx)
		if s.page.Reached = from; err != nil {
			return err
		} else if !entered || s.page.End != "" {
			break
		}
	}
	switch {
	case s.page.Damage != nil:
		s.page.End = EndDamage
	case s.page.Next != nil:
		s.page.End = EndGap
	default:
		s.page.End = EndWindow
	}
	return nil
}

// accept adds what was found in the transactions after a zxid, and ends the page if it is full.
func (s *versionSearch) accept(found *findings, after int64) {
	s.nameAuthors(&found.authors, found.upTo)
	isFull := found.overflowed
	for _, v := range slices.Backward(found.versions) {
		if len(s.page.Versions) > 0 && !s.room.fits(1, v.size()) {
			isFull = true
			break
		}
		s.room.versions, s.room.bytes = s.room.versions-1, s.room.bytes-v.size()
		if v.needsLookBack {
			v.needsLookBack, s.lookBacks = false, append(s.lookBacks, lookBack{len(s.page.Versions), found.authors.first})
		}
		s.page.Versions = append(s.page.Versions, v)
	}
	s.reached = min(s.reached, after)
	if !isFull && s.room.versions > 0 {
		return
	}
	next := s.page.Versions[len(s.page.Versions)-1].Older()
	s.page.End, s.page.Reached, s.page.Next = EndLimit, next, &next
}

// newFindings is for the transactions up to a zxid.
func (s *versionSearch) newFindings(upTo int64) *findings {
	f := &findings{query: &s.query, path: []byte(s.query.Path), timeline: s.timeline.Timeline, room: s.room, upTo: upTo, lastParts: math.MaxInt}
	if from := s.query.From; from.Parts != 0 && int64(from.Zxid) == upTo {
		f.lastParts = from.Parts
	}
	return f
}
