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
	return r.listWatched(r.serving.Watched(), "after", "upTo")
}

// listWatched has a count and a path as its cursor, as in 7/app.
func (r *request) listWatched(all iter.Seq[watch.Watched], after, upTo string) (*list[watchedPath], error) {
	page, err := r.paging(after, upTo)
	if err != nil {
		return nil, err
	}
	count, path, _ := strings.Cut(page.cursor, "/")
	at := watchedPath{Path: "/" + path}
	if at.Sessions, err = strconv.Atoi(count); err != nil && page.cursor != "" {
		return nil, badRequest("a cursor must be the next or previous of another page")
	}
	found := newList(page, at, compareWatched)
	prefix, search, visible := r.query.Get("prefix"), r.query.Get("search"), r.serving.VisibleTo(r.who)
	for w := range all {
		if visible.HidesWatch(w.Path) {
			found.Hidden++
		} else if strings.HasPrefix(w.Path, prefix) && strings.Contains(w.Path, search) {
			found.add(watchedPath{w.Path, watchKinds(w.Kinds), w.Watchers})
		}
	}
	return found.finish(func(w watchedPath) string { return fmt.Sprint(w.Sessions, w.Path) }), nil
}

type watchersView struct {
	*list[health.Watcher]
	Skipped []health.Source `json:"skipped,omitempty"`
}

// watchers lists the sessions of all members that watch a path.
func (r *request) watchers() (any, error) {
	page, at, err := r.sessionPaging()
	if err != nil {
		return nil, err
	}
	q := health.WatcherQuery{Cursor: at, IsBackward: page.isBackward, Search: r.query.Get("search"), Limit: page.limit + 1}
	if q.Path, err = r.path(); err != nil {
		return nil, err
	}
	view := watchersView{list: newList(page, health.Watcher{ID: at}, admin.CompareWatchers)}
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
