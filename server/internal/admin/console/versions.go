package console

import (
	"cmp"
	"slices"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// This file lists a znode's history.

const (
	versionBytes = 8 << 20
	// lookBack is how many versions before a page are read, for its oldest to be compared with.
	lookBack = 4
)

var versionKinds = map[string]bucket.VersionKinds{
	"": bucket.OwnAndChildren, "all": bucket.OwnAndChildren, "own": bucket.OwnChanges, "children": bucket.DeletedChildren,
}

type versionsView struct {
	Items []versionView  `json:"items"`
	End   bucket.PageEnd `json:"end"`
	// Reached is the newest transaction that was not searched.
	Reached bucket.Zxid `json:"reached"`
	Damage  string      `json:"damage,omitempty"`
	neighbours
	// Unshipped is set on the first page if this server has writes past the bucket's last, which it names.
	Unshipped bucket.Zxid `json:"unshippedAfter,omitempty"`
}

type versionView struct {
	bucket.Point
	// Before is the point just before, for the route to the past tree.
	Before    bucket.Zxid      `json:"before"`
	Timeline  int              `json:"timeline"`
	Operation string           `json:"operation"`
	Within    string           `json:"within"`
	Path      string           `json:"path"` // A child's, if one was deleted.
	Session   health.SessionID `json:"session,omitempty"`
	Author    *txn.Author      `json:"author,omitempty"`
	Data      *dataChange      `json:"data,omitempty"`
	ACL       []aclEntry       `json:"acl,omitempty"`
	ACLBefore []aclEntry       `json:"aclBefore,omitempty"` // Absent if it is not known.
}

func (r *request) versions() (_ any, err error) {
	if err := r.mayReadPast(); err != nil {
		return nil, err
	}
	q := bucket.VersionQuery{MaxBytes: versionBytes, OneCore: true}
	if q.Path, err = r.path(); err != nil {
		return nil, err
	}
	p, err := r.paging("after", "upTo")
	if err != nil {
		return nil, err
	}
	start := r.query.Get("at")
	var end bucket.VersionCursor
	if !p.isBackward {
		start = cmp.Or(p.cursor, start)
	} else if end, err = parseCursor(p.cursor); err != nil {
		return nil, err
	}
	if q.From, err = parseCursor(start); err != nil {
		return nil, err
	}
	var isKnown bool
	if q.Kinds, isKnown = versionKinds[r.query.Get("kind")]; !isKnown {
		return nil, badRequest("kind must be all, own or children")
	}
	var view versionsView
	err = r.runJob(func(j *job) (err error) {
		view, err = r.readVersions(j, q, p, end)
		return err
	})
	return view, err
}

// readVersions needs end only for a backward page.
func (r *request) readVersions(j *job, q bucket.VersionQuery, p paging, end bucket.VersionCursor) (view versionsView, err error) {
	applied := bucket.Zxid(r.serving.State().Applied())
	timeline, err := r.Bucket.TimelineAt(j.ctx, j.newest, bucket.Target{Zxid: q.From.Zxid})
	if err != nil {
		return view, err
	}
	q.From.Timeline = timeline.Timeline
	q.Progress = func(_ int, done, total int64) {
		j.report(done, total)
		_ = j.pace() // The reader sees a stop by itself.
	}
	search := r.query.Get("search")
	matches := func(v *bucket.Version) bool { return mentions(v, q.Path, search) }
	if q.Limit = p.limit; search != "" {
		q.Limit = searchedAtOnce
	}
	var page bucket.VersionPage
	if p.isBackward {
		page, view.Previous, err = r.readUpTo(j, q, end, matches, p.limit)
	} else {
		page, err = r.Bucket.ReadVersions(j.ctx, q)
		view.Previous = p.cursor
	}
	if err != nil {
		return view, err
	}
	state, err := r.stateBefore(j, q, page)
	shown := pickVersions(&page, matches, p.limit)
	view.Items, view.End, view.Reached = []versionView{}, page.End, page.Reached.Zxid
	if page.Damage != nil {
		view.Damage = page.Damage.Error()
	}
	if page.Next != nil {
		view.Next = formatCursor(*page.Next)
	}
	if q.From.Zxid == 0 && view.Previous == "" && applied > page.Tip {
		view.Unshipped = page.Tip
	}

	for i := len(page.Versions) - 1; i >= 0 && err == nil; i-- {
		v := &page.Versions[i]
		if shown[i] {
			view.Items = append(view.Items, r.describeVersion(v, q.Path, state))
		}
		state.apply(v, q.Path)
		err = j.pace()
	}
	slices.Reverse(view.Items)
	return view, err
}

// znodeState is what the versions so far say of a znode.
type znodeState struct {
	data    []byte
	hasData bool
	acl     acl.List // The zero List if it is not known.
}

func (s *znodeState) apply(v *bucket.Version, path string) {
	switch {
	case v.Path != path:
	case v.Type.IsCreate():
		*s = znodeState{v.Data, true, v.ACL}
	case v.Type == proto.OpSetACL:
		s.acl = v.ACL
	case v.Type.IsDelete():
		*s = znodeState{}
	default:
		s.data, s.hasData = v.Data, true
	}
}

func (r *request) stateBefore(j *job, q bucket.VersionQuery, page bucket.VersionPage) (state znodeState, err error) {
	isOwn := func(v bucket.Version) bool { return v.Path == q.Path }
	if page.End != bucket.EndLimit || page.Next.Zxid == 0 || !slices.ContainsFunc(page.Versions, isOwn) {
		return state, nil
	}
	q.From, q.Kinds, q.Limit = *page.Next, bucket.OwnChanges, lookBack
	earlier, err := r.Bucket.ReadVersions(j.ctx, q)
	for _, v := range slices.Backward(earlier.Versions) {
		state.apply(&v, q.Path)
	}
	return state, err
}

func (r *request) describeVersion(v *bucket.Version, path string, before znodeState) versionView {
	view := versionView{
		Point: bucket.Point{Zxid: v.Zxid, Time: v.Time}, Before: v.Zxid - 1, Timeline: v.Timeline,
		Operation: v.Type.Call(), Within: v.Within.Call(), Path: v.Path, Session: health.SessionID(v.Session), Author: v.Author,
	}
	switch {
	case v.Path != path:
	case v.Type.IsCreate():
		view.Data, view.ACL = compareData(nil, true, v.Data), r.describeACL(v.ACL)
	case v.Type == proto.OpSetACL:
		if view.ACL = r.describeACL(v.ACL); before.acl != (acl.List{}) {
			view.ACLBefore = r.describeACL(before.acl)
		}
	case !v.Type.IsDelete() || before.hasData:
		view.Data = compareData(before.data, before.hasData, v.Data)
	}
	return view
}
