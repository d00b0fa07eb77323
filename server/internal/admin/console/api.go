package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// request is a call by a viewer who has been let in.
type request struct {
	*Console
	http    *http.Request
	reply   *reply
	query   url.Values
	who     *auth.Principal
	serving *chain.Chain
	znodes  znodes
}

func badRequest(message string) error {
	return admin.Refuse(http.StatusBadRequest, "bad-request", message)
}

type route func(*request) (any, error)

// explainDenial blames the password if there is one, since signing in accepts any.
func (r *request) explainDenial(failsTo, otherwise string) string {
	for _, id := range r.who.Identities() {
		if id.Scheme == "digest" {
			return fmt.Sprintf("the password that you gave for %q does not %s: it is mistyped, or that user lacks the right", id.User, failsTo)
		}
	}
	return otherwise
}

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
		out := &reply{ResponseWriter: w, wantsProgress: r.Header.Get("Accept") == jsonLines}
		call, err := c.admit(r, out)
		if err == nil {
			if end, busy := c.BeginPage(call.who); busy != nil {
				err = admin.Refuse(http.StatusTooManyRequests, "busy", busy.Error())
			} else {
				defer end()
				result, err = answer(call)
			}
		}
		if err == nil {
			out.send(http.StatusOK, result)
		} else if refused, ok := errors.AsType[admin.Refusal](err); ok {
			out.send(refused.Status, refused)
		} else {
			out.send(http.StatusInternalServerError, admin.Refusal{Code: "internal", Message: err.Error()})
		}
	}
}

// admit is the one gate to all routes.
func (c *Console) admit(r *http.Request, out *reply) (*request, error) {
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
		return &request{c, r, out, query, who, serving, serving}, nil
	}
}
