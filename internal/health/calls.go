package health

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/paddock-zk/paddock/internal/zk/client"
)

// This file calls a server on its client port. A call needs no session, so it gets through when writes do not.

// CallWord is the four-letter word that a [Call] follows, as one line of JSON. The server sends an [Answer], and hangs up.
const CallWord = "pdk1"

// Call asks for one thing.
type Call struct {
	Digests      [][]byte      `json:"digests,omitempty"` // Each is user:password.
	Membership   bool          `json:"membership,omitempty"`
	Status       bool          `json:"status,omitempty"`
	Usage        *Query        `json:"usage,omitempty"`
	Session      *SessionID    `json:"session,omitempty"`
	Watchers     *WatcherQuery `json:"watchers,omitempty"`
	CloseSession *SessionID    `json:"closeSession,omitempty"`
	Order        *Order        `json:"order,omitempty"`
}

// Answer is a server's to a [Call].
type Answer struct {
	Error      string       `json:"error,omitempty"`
	Membership string       `json:"membership,omitempty"`
	Status     Status       `json:"status,omitzero"`
	Usage      Usage        `json:"usage,omitzero"`
	Session    SessionState `json:"session,omitzero"`
	Watchers   Watchers     `json:"watchers,omitzero"`
	Closed     bool         `json:"closed,omitempty"`
}

// Status is what srvr has no place for. Anyone may ask for it, as for the metrics.
type Status struct {
	Bucket  *Bucket `json:"bucket,omitempty"`
	Console string  `json:"console,omitempty"`
	Duties  *Duties `json:"duties,omitempty"`
}

// call first makes sure that the server is Paddock, since Apache would log a warning about each call.
func (s Survey) call(ctx context.Context, addr string, call Call) (answer Answer, err error) {
	if addr == "" {
		return answer, errors.New(noClientPort)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	srvr, err := askSrvr(ctx, s.Dialer, addr)
	switch version, _, _ := strings.Cut(srvr["Zookeeper version"], ","); {
	case err != nil:
		return answer, err
	case srvr == nil:
		return answer, errors.New("it does not serve")
	case !isPaddock(version):
		return answer, fmt.Errorf("it runs Apache ZooKeeper %.20s", strings.Split(version, "-")[0])
	}
	if s.Digests != nil {
		call.Digests = s.Digests(addr)
	}
	return s.send(ctx, addr, call)
}

func isPaddock(version string) bool { return strings.Contains(version, "paddock") }

func (s Survey) send(ctx context.Context, addr string, call Call) (answer Answer, err error) {
	line, err := json.Marshal(call)
	if err != nil {
		return answer, err
	}
	switch text, err := s.Dialer.Ask(ctx, addr, CallWord+string(line)+"\n"); {
	case errors.Is(err, context.DeadlineExceeded):
		return answer, fmt.Errorf("it did not answer within %s", s.Timeout)
	case err != nil && !client.IsHangUp(err):
		return answer, err
	case json.Unmarshal([]byte(text), &answer) != nil:
		return answer, errors.New("it hung up without an answer: it is stopping, or runs an earlier release")
	case answer.Error != "":
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}

// Top is the usage of an ensemble.
type Top struct {
	Members []Source `json:"members"`
	Usage
}

// Source is a member that was called. One that has a problem was skipped.
type Source struct {
	ID      *int64 `json:"id,omitempty"`
	Address string `json:"address,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Top asks all members at once, and sums their answers. The caller must [Usage.Rank] the result.
// Own is the usage of the member whose role is filled in already, if there is one.
func (s Survey) Top(ctx context.Context, members []Member, own Usage, q Query) (top Top) {
	var answers []Answer
	top.Members, answers = s.CallOthers(ctx, members, Call{Usage: new(q.ForOneMember())})
	for i, m := range members {
		if m.Role != "" {
			answers[i].Usage = own
		}
		top.add(m.ID, answers[i].Usage)
	}
	return top
}

// CallOthers calls all members at once, except those whose role is filled in already. Both results are in their order.
func (s Survey) CallOthers(ctx context.Context, members []Member, call Call) ([]Source, []Answer) {
	sources, answers := make([]Source, len(members)), make([]Answer, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if sources[i] = (Source{ID: m.ID, Address: m.Address}); m.Role == "" {
			asking.Go(func() {
				var err error
				if answers[i], err = s.call(ctx, m.Address, call); err != nil {
					sources[i].Problem = err.Error()
				}
			})
		}
	}
	asking.Wait()
	return sources, answers
}

// CloseSession asks the members in turn until one has ended the session, as only one knows a local session.
func (s Survey) CloseSession(ctx context.Context, members []Member, id SessionID) error {
	var problems []string
	for _, m := range members {
		answer, err := s.call(ctx, m.Address, Call{CloseSession: &id})
		if answer.Closed {
			return nil
		}
		if err != nil {
			problems = append(problems, "\n  "+text(cmp.Or(m.Address, cell(m.ID)))+": "+text(err.Error()))
		}
	}
	switch len(problems) {
	case 0:
		return fmt.Errorf("session %s is not open; 'paddock top' lists the busy ones", id)
	case len(members):
		return fmt.Errorf("no server closed session %s:%s", id, strings.Join(problems, ""))
	}
	return fmt.Errorf("session %s is not open, unless it is local to a member that could not be asked:%s", id, strings.Join(problems, ""))
}
