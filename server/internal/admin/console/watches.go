package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

type watchedPath struct {
	Path     string     `json:"path"`
	Kinds    watchKinds `json:"kinds"`
	Sessions int        `json:"sessions,omitempty"` // Not in one session's own list.
}

// watchKinds is written as a list of names.
type watchKinds watch.Kinds

func (k watchKinds) MarshalJSON() ([]byte, error) { return json.Marshal(watch.Kinds(k).Names()) }

// compareWatched puts the most watched first.
func compareWatched(a, b watchedPath) int {
	return cmp.Or(cmp.Compare(b.Sessions, a.Sessions), strings.Compare(a.Path, b.Path))
}

func (r *request) watches() (any, error) {
	return r.listWatched(r.serving.Watched(), r.query.Get("after"))
}

// listWatched goes on after a count and a path, as in 7/app.
func (r *request) listWatched(all iter.Seq[watch.Watched], after string) (*list[watchedPath], error) {
	found, err := newList(r, compareWatched)
	if err != nil {
		return nil, err
	}
	count, path, _ := strings.Cut(after, "/")
	last := watchedPath{Path: "/" + path}
	if last.Sessions, err = strconv.Atoi(count); err != nil && after != "" {
		return nil, badRequest("after must be the next of another page")
	}
	prefix, search, visible := r.query.Get("prefix"), r.query.Get("search"), r.serving.VisibleTo(r.who)
	for w := range all {
		item := watchedPath{w.Path, watchKinds(w.Kinds), w.Watchers}
		if visible.HidesWatch(w.Path) {
			found.Hidden++
		} else if strings.HasPrefix(w.Path, prefix) && strings.Contains(w.Path, search) && (after == "" || compareWatched(item, last) > 0) {
			found.add(item)
		}
	}
	return found.finish(func(w watchedPath) string { return fmt.Sprint(w.Sessions, w.Path) }), nil
}

type watchersView struct {
	*list[health.Watcher]
	Skipped []health.Source `json:"skipped,omitempty"`
}

// watchers lists the sessions of all members that watch a path.
func (r *request) watchers() (_ any, err error) {
	q := health.WatcherQuery{Search: r.query.Get("search")}
	if q.Path, err = r.path(); err != nil {
		return nil, err
	}
	if q.After, err = parseSessionID(r.query.Get("after")); err != nil {
		return nil, err
	}
	if q.Limit, err = r.limit(); err != nil {
		return nil, err
	}
	view := watchersView{list: listOf(q.Limit, admin.CompareWatchers)}
	add := func(member *int64, found health.Watchers) {
		view.More += found.More
		for _, w := range found.Items {
			w.Member = member
			view.add(w)
		}
	}
	_, err = oneAtATime(func(r *request) (any, error) {
		own, err := admin.Watchers(r.Port, r.serving, r.who, q)
		if err != nil {
			return nil, admin.Refuse(http.StatusForbidden, "no-auth", err.Error())
		}
		add(r.Self(r.serving.Stats()).ID, own)
		return own, nil
	})(r)
	if err != nil {
		return nil, err
	}
	view.Skipped = r.askOthers(health.Call{Watchers: &q}, func(member *int64, answer health.Answer) { add(member, answer.Watchers) })
	view.finish(func(w health.Watcher) string { return w.ID.String() })
	return view, nil
}
