package console

import (
	"cmp"
	"net/http"
	"strings"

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

// sessionPaging is for a list whose cursors are session ids.
func (r *request) sessionPaging() (page paging, at health.SessionID, err error) {
	if page, err = r.paging("after", "upTo"); err == nil {
		at, err = parseSessionID(page.cursor)
	}
	return page, at, err
}

type sessionSummary struct {
	ID             health.SessionID   `json:"id"`
	Connection     *health.Connection `json:"connection,omitempty"` // Nil unless it is to this server.
	EphemeralCount int                `json:"ephemeralCount"`
	WatchedCount   int                `json:"watchedCount"`

	detail port.Detail
}

// sessions lists those that are connected to this server.
func (r *request) sessions() (any, error) {
	page, at, err := r.sessionPaging()
	if err != nil {
		return nil, err
	}
	found := newList(page, sessionSummary{ID: at}, func(a, b sessionSummary) int { return cmp.Compare(a.ID, b.ID) })
	matches := admin.SessionSearch(r.query.Get("search"))
	for d := range r.Port.Browse() {
		if d.Session != 0 && matches(d) {
			found.add(sessionSummary{ID: health.SessionID(d.Session), detail: d})
		}
	}
	for i := range found.finish(func(s sessionSummary) string { return s.ID.String() }).Items {
		s := &found.Items[i]
		held, _ := r.serving.SessionDetails(int64(s.ID))
		s.Connection, s.EphemeralCount, s.WatchedCount = admin.DescribeConnection(s.detail, held), held.EphemeralCount, held.WatchedCount
	}
	return found, nil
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

func (r *request) addHoldings(view *sessionView, held chain.SessionDetails) error {
	view.EphemeralCount, view.WatchedCount = held.EphemeralCount, held.WatchedCount
	page, err := r.paging("after", "upTo")
	if err != nil {
		return err
	}
	view.Ephemerals = newList(page, page.cursor, strings.Compare)
	search, visible := r.query.Get("search"), r.serving.VisibleTo(r.who)
	for path := range held.Ephemerals {
		if visible.HidesPath(path) {
			view.Ephemerals.Hidden++
		} else if strings.Contains(path, search) {
			view.Ephemerals.add(path)
		}
	}
	view.Ephemerals.finish(func(path string) string { return path })
	view.Watched, err = r.listWatched(held.Watched, "watchedAfter", "watchedUpTo")
	return err
}
