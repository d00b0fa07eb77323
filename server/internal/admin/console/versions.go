package console

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/base/parse"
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
	// Next is what to go on after, or empty on the last page.
	Next string `json:"next"`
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
	if q.Limit, err = r.limit(); err != nil {
		return nil, err
	}
	if q.From, err = parseCursor(r.query.Get("after")); err != nil {
		return nil, err
	}
	var isKnown bool
	if q.Kinds, isKnown = versionKinds[r.query.Get("kind")]; !isKnown {
		return nil, badRequest("kind must be all, own or children")
	}
	var view versionsView
	err = r.runJob(func(j *job) (err error) {
		view, err = r.readVersions(j, q)
		return err
	})
	return view, err
}

// parseCursor reads a zxid, and after a dot, how many of that transaction's changes are left.
func parseCursor(text string) (c bucket.VersionCursor, err error) {
	if text == "" {
		return c, nil
	}
	first, parts, hasParts := strings.Cut(text, ".")
	z, err := parse.Zxid(first)
	if c.Zxid = bucket.Zxid(z); err == nil && hasParts {
		c.Parts, err = strconv.Atoi(parts)
	}
	if err != nil || c.Parts < 0 {
		return c, badRequest("after must be a zxid in hex, or the next of another page")
	}
	return c, nil
}

func (r *request) readVersions(j *job, q bucket.VersionQuery) (view versionsView, err error) {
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
	search, limit := r.query.Get("search"), q.Limit
	if search != "" {
		q.Limit = searchedAtOnce
	}
	page, err := r.Bucket.ReadVersions(j.ctx, q)
	if err != nil {
		return view, err
	}
	state, err := r.stateBefore(j, q, page)
	shown := pickVersions(&page, q.Path, search, limit)
	view = versionsView{Items: []versionView{}, End: page.End, Reached: page.Reached.Zxid}
	if page.Damage != nil {
		view.Damage = page.Damage.Error()
	}
	if page.Next != nil && page.Next.Zxid != 0 {
		view.Next = strings.TrimSuffix(fmt.Sprint(page.Next.Zxid, ".", page.Next.Parts), ".0")
	}
	if q.From.Zxid == 0 && applied > page.Tip {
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
	case isDelete(v):
		*s = znodeState{}
	default:
		s.data, s.hasData = v.Data, true
	}
}

func isDelete(v *bucket.Version) bool {
	return v.Type == proto.OpDelete || v.Type == proto.OpDeleteContainer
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
	case !isDelete(v) || before.hasData:
		view.Data = compareData(before.data, before.hasData, v.Data)
	}
	return view
}
