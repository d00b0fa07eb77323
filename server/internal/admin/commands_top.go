package admin

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/status"
)

// This file holds the commands that find a busy client, and end its session.

// Top sums the usage of all members, for a caller that has been admitted as who.
func Top(r *http.Request, reporter *status.Reporter, serving *chain.Chain, who *auth.Principal) (health.Top, error) {
	q, err := parseQuery(r.URL.Query())
	if err != nil {
		return health.Top{}, Refuse(http.StatusBadRequest, "bad-request", err.Error())
	}
	survey, members := MembersAsCaller(r, reporter, serving)
	top := survey.Top(r.Context(), members, serving.Usage(who, q.ForOneMember()), q)
	// The others have judged by this server's address and certificate, which may see more than the caller.
	top.Restrict(serving.Viewer(who))
	top.Rank(q)
	return top, nil
}

func parseQuery(values url.Values) (health.Query, error) {
	q := health.DefaultQuery()
	q.Sort = cmp.Or(values.Get("sort"), q.Sort)
	for name, number := range map[string]*int{"depth": &q.Depth, "limit": &q.Limit} {
		if text := values.Get(name); text != "" {
			*number, _ = strconv.Atoi(text) // What is no number gives one that Check refuses.
		}
	}
	return q, q.Check()
}

func (r *request) top() (fields, error) {
	end, err := r.BeginPage(r.who)
	if err != nil {
		return nil, failure(http.StatusTooManyRequests, err.Error())
	}
	r.endList = end
	top, err := Top(r.http, r.Reporter, r.serving, r.who)
	if err != nil {
		return nil, err
	}
	return fields{
		"members": top.Members, "total": top.Total,
		"sessions": top.Sessions, "addresses": top.Addresses, "paths": top.Paths, "slowest": top.Slowest,
	}, nil
}

func (r *request) closeSession() (fields, error) {
	if err := r.authorize(); err != nil {
		return nil, err
	}
	var id health.SessionID
	if err := id.UnmarshalText([]byte(r.http.URL.Query().Get("id"))); err != nil {
		return nil, failure(http.StatusBadRequest, "Add the session's id, as in ?id=0x100000a3f2b0001")
	}
	closed, err := closeSession(r.serving, int64(id), r.Admin.provenIdentity(r.http), r.Log)
	if err == nil && !closed {
		err = failure(http.StatusNotFound, "That session is not open, or is local to another member")
	}
	return fields{"session": id}, err
}
