package console

import (
	"cmp"
	"iter"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// This file lets the routes to znodes read the tree as it was at a point in the bucket.

// keptIdle is how long a past tree stays in memory while nobody reads it.
const keptIdle = 5 * time.Minute

// pastTree never changes, and is only for superusers, so it needs no lock and checks no ACL.
type pastTree struct {
	*tree.Tree
	view pointView
}

type pointView struct {
	bucket.Point
	Timeline int `json:"timeline"`
	Znodes   int `json:"znodes"`
	// MayLag says that a time has led to the end of the bucket, and that this server is further on.
	MayLag bool `json:"mayLag"`
	// Notes name the other points that a time could stand for.
	Notes []string `json:"notes,omitempty"`
}

func (p *pastTree) Browse(_ *auth.Principal, path string) (n tree.Node, children iter.Seq[tree.Child], code proto.Code) {
	if !p.Load(path, &n) {
		return n, nil, proto.NoNode
	}
	return n, p.BrowseChildren(path), proto.OK
}

// heldTree is the one past tree that a server keeps.
type heldTree struct {
	mu   sync.Mutex
	tree *pastTree
	idle *time.Timer
}

// at returns nil unless the tree is at that zxid, which no other timeline has.
func (h *heldTree) at(z bucket.Zxid) *pastTree {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tree == nil || h.tree.view.Zxid != z {
		return nil
	}
	h.idle.Reset(keptIdle)
	return h.tree
}

// keep must follow a drop.
func (h *heldTree) keep(t *pastTree) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tree, h.idle = t, time.AfterFunc(keptIdle, func() {
		h.drop()
		debug.FreeOSMemory()
	})
}

func (h *heldTree) drop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tree != nil {
		h.tree = nil
		h.idle.Stop()
	}
}

// mayReadPast passes only a superuser, even under skipACL: the past holds secrets that were deleted on purpose.
func (r *request) mayReadPast() error {
	switch {
	case !r.who.IsSuper():
		return admin.Refuse(http.StatusForbidden, "not-super",
			r.explainDenial("make a superuser", "the past holds secrets that were deleted on purpose; sign in as the user in DigestAuthenticationProvider.superDigest"))
	case r.Bucket == nil:
		return errNoBucket
	}
	return nil
}

// atAnyPoint has a route read the past tree if the query names a point.
func atAnyPoint(answer route) route {
	return func(r *request) (_ any, err error) {
		if r.query.Has("at") {
			if r.znodes, err = r.pastTree(); err != nil {
				return nil, err
			}
		}
		return answer(r)
	}
}

func (r *request) point() (any, error) {
	past, err := r.pastTree()
	if err != nil {
		return nil, err
	}
	return past.view, nil
}

func (r *request) pastTree() (past *pastTree, err error) {
	if err := r.mayReadPast(); err != nil {
		return nil, err
	}
	target, err := bucket.ParseTarget(r.query.Get("at"), time.Now().UTC()) // The console is in UTC, whatever the server's zone.
	if err = cmp.Or(err, target.CheckNotFuture()); err != nil {
		return nil, badRequest(err.Error())
	}
	if target.Time.IsZero() {
		if past = r.past.at(target.Zxid); past != nil {
			return past, nil
		}
	}
	err = r.runJob(func(j *job) (err error) {
		past, err = r.findPastTree(j, target)
		return err
	})
	return past, err
}

func (r *request) findPastTree(j *job, target bucket.Target) (*pastTree, error) {
	timeline, err := r.Bucket.TimelineAt(j.ctx, j.newest, target)
	if err != nil {
		return nil, err
	}
	plan, err := r.Bucket.PlanRestore(j.ctx, timeline, target)
	if err != nil {
		return nil, err
	}
	past := r.past.at(plan.Point.Zxid)
	if past == nil {
		r.past.drop()
		loaded, err := load(j, r.Bucket, timeline, plan)
		if err != nil {
			return nil, err
		}
		past = &pastTree{loaded, pointView{Point: plan.Point, Timeline: timeline.Timeline, Znodes: loaded.Size().Nodes}}
		r.past.keep(past)
	}
	found := *past
	isEnd := timeline.ID == j.newest.ID && plan.Point.Zxid == plan.Tip
	found.view.MayLag = isEnd && !target.Time.IsZero() && r.serving.State().Applied() > int64(plan.Tip)
	found.view.Notes, err = r.Bucket.Doubts(j.ctx, timeline, target, plan.Point)
	return &found, err
}
