package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// request is a call by a viewer who has been let in.
type request struct {
	*Console
	http    *http.Request
	query   url.Values
	who     *auth.Principal
	serving *chain.Chain
}

func badRequest(message string) error {
	return admin.Refuse(http.StatusBadRequest, "bad-request", message)
}

// download is an answer that is sent as it is.
type download []byte

type route func(*request) (any, error)

// oneAtATime is for a route that walks a collection of any size. One runs at a time, so
// that all viewers together take one core, and none starts for a viewer who has gone.
func oneAtATime(answer route) route {
	return func(r *request) (any, error) {
		if err := r.walking.Acquire(r.http.Context(), 1); err != nil {
			return nil, err
		}
		defer r.walking.Release(1)
		return answer(r)
	}
}

func (r *request) noRoute() (any, error) {
	return nil, admin.Refuse(http.StatusNotFound, "no-route", "the console has no such route; its manual lists them")
}

func (c *Console) api(answer route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result any
		call, err := c.admit(r)
		if err == nil {
			result, err = answer(call)
		}
		if err == nil {
			send(w, http.StatusOK, result)
		} else if refused, ok := errors.AsType[admin.Refusal](err); ok {
			send(w, refused.Status, refused)
		} else {
			send(w, http.StatusInternalServerError, admin.Refusal{Code: "internal", Message: err.Error()})
		}
	}
}

// admit is the one gate to all routes.
func (c *Console) admit(r *http.Request) (*request, error) {
	who, err := c.Admin.Admit(r, c.Port)
	if err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, badRequest(err.Error() + "; percent-encode each value")
	}
	switch serving := c.Serving(); {
	case serving == nil:
		return nil, admin.Refuse(http.StatusServiceUnavailable, "not-serving", cmp.Or(c.Wait.Reason(), "it is loading its data, or looking for a leader"))
	case !serving.TakesClients():
		return nil, admin.Refuse(http.StatusServiceUnavailable, "not-serving", "it leads, and leaderServes is off; open another member's console")
	default:
		return &request{c, r, query, who, serving}, nil
	}
}

// send ignores a failed write, which means only that the viewer has gone.
func send(w http.ResponseWriter, status int, result any) {
	if raw, ok := result.(download); ok {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", "attachment")
		_, _ = w.Write(raw)
		return
	}
	text, err := json.Marshal(result)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(base.PrintableJSON(text), '\n'))
}
