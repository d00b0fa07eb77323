package console

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/port"
)

func parseSessionID(text string) (id health.SessionID, err error) {
	if err := id.UnmarshalText([]byte(cmp.Or(text, "0"))); err != nil {
		return 0, badRequest(err.Error())
	}
	return id, nil
}

type sessionSummary struct {
	ID             health.SessionID   `json:"id"`
	Connection     *health.Connection `json:"connection,omitempty"` // Nil unless it is to this server.
	EphemeralCount int                `json:"ephemeralCount"`
	WatchedCount   int                `json:"watchedCount"`
}

// sessions lists those that are connected to this server.
func (r *request) sessions() (any, error) {
	after, err := parseSessionID(r.query.Get("after"))
	if err != nil {
		return nil, err
	}
	idOf := func(d port.Detail) health.SessionID { return health.SessionID(d.Session) }
	limit, err := r.limit()
	if err != nil {
		return nil, err
	}
	found := base.NewLeast(limit, func(a, b port.Detail) int { return cmp.Compare(idOf(a), idOf(b)) })
	matches := admin.SessionSearch(r.query.Get("search"))
	for d := range r.Port.Browse() {
		if idOf(d) > after && matches(d) {
			found.Add(d)
		}
	}
	first, more := found.Sorted()
	page := &list[sessionSummary]{Items: []sessionSummary{}, More: more}
	for _, d := range first {
		held, _ := r.serving.SessionDetails(d.Session)
		page.Items = append(page.Items, sessionSummary{idOf(d), admin.DescribeConnection(d, held), held.EphemeralCount, held.WatchedCount})
	}
	return page.withNext(func(s sessionSummary) string { return s.ID.String() }), nil
}

type sessionView struct {
	sessionSummary
	// Elsewhere is its connection to another member.
	Elsewhere *remoteConnection `json:"elsewhere,omitempty"`
	// ExpiresInMs is only for one that no member was found to be connected to.
	ExpiresInMs *int64             `json:"expiresInMs,omitempty"`
	Skipped     []health.Source    `json:"skipped,omitempty"`
	Ephemerals  *list[string]      `json:"ephemerals"`
	Watched     *list[watchedPath] `json:"watched"`
}

type remoteConnection struct {
	Member *int64 `json:"member"`
	*health.Connection
}

func (r *request) session() (any, error) {
	id, err := parseSessionID(r.http.PathValue("id"))
	if err != nil {
		return nil, err
	}
	here := admin.SessionState(r.Port, r.serving, id)
	view := sessionView{sessionSummary: sessionSummary{ID: id, Connection: here.Connection}, ExpiresInMs: here.ExpiresInMs}
	if here.Connection == nil {
		view.Skipped = r.askOthers(health.Call{Session: &id}, func(member *int64, answer health.Answer) {
			if view.ExpiresInMs = cmp.Or(view.ExpiresInMs, answer.Session.ExpiresInMs); answer.Session.Connection != nil {
				view.Elsewhere = &remoteConnection{member, answer.Session.Connection}
			}
		})
	}
	held, isOpen := r.serving.SessionDetails(int64(id))
	if view.Elsewhere != nil { // It may be local to that member.
		view.ExpiresInMs = nil
	} else if !isOpen {
		return nil, admin.Refuse(http.StatusNotFound, "no-session", "it has been closed, or has expired")
	}
	return oneAtATime(func(r *request) (any, error) {
		err := r.addHoldings(&view, held)
		return view, err
	})(r)
}

func (r *request) addHoldings(view *sessionView, held chain.SessionDetails) (err error) {
	view.EphemeralCount, view.WatchedCount = held.EphemeralCount, held.WatchedCount
	if view.Ephemerals, err = newList(r, strings.Compare); err != nil {
		return err
	}
	after, search, visible := r.query.Get("after"), r.query.Get("search"), r.serving.VisibleTo(r.who)
	for path := range held.Ephemerals {
		if visible.HidesPath(path) {
			view.Ephemerals.Hidden++
		} else if path > after && strings.Contains(path, search) {
			view.Ephemerals.add(path)
		}
	}
	view.Ephemerals.finish(func(path string) string { return path })
	view.Watched, err = r.listWatched(held.Watched, r.query.Get("watchedAfter"))
	return err
}
