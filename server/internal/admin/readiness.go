package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/status"
)

// A member's answer may hold a dial of its own, and must come within a probe's two seconds.
const reachDialTime, reachAnswerTime = 700 * time.Millisecond, 1800 * time.Millisecond

var (
	reachDialer = &net.Dialer{Timeout: reachDialTime}
	reachClient = &http.Client{Timeout: reachAnswerTime, Transport: &http.Transport{DialContext: reachDialer.DialContext, DisableKeepAlives: true}}
)

// Readiness answers the probe of whether a server should get clients, and the next may be stopped.
type Readiness struct {
	*status.Reporter
	Admin *Server

	// wasReached stays set, or one member's broken DNS would take the clients from all the others.
	wasReached atomic.Bool
}

// Mount adds the routes to the admin server.
func (r *Readiness) Mount() {
	r.Admin.Handle("GET /readyz", http.HandlerFunc(r.answerProbe))
	r.Admin.Handle("GET /reach/{id}", http.HandlerFunc(r.answerMember))
}

func (r *Readiness) members() ensemble.Members {
	if m := r.Member(); m != nil {
		return m.Peer.Status().Membership.Members
	}
	return nil
}

func (r *Readiness) answerProbe(w http.ResponseWriter, req *http.Request) {
	var reason string
	switch {
	case r.Port.IsDraining():
		reason = "it has been drained"
	case !r.IsReady():
		reason = cmp.Or(r.Wait.Reason(), "it is loading its data, or looking for a leader")
	case req.URL.Query().Has("peers") && r.Config.Ensemble != nil && !r.wasReached.Load():
		reason = r.askMembers(req.Context())
	}
	if reason != "" {
		http.Error(w, "not ready: "+reason, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// askMembers returns why some member cannot reach this one. Serving does not show that all can: a
// new pod dials the others, while their DNS may still give its old address when it comes to lead.
func (r *Readiness) askMembers(ctx context.Context) (reason string) {
	members, self := r.members(), r.Config.Ensemble.ID
	if _, listed := members.Find(self); !listed { // Nobody dials it before it is added.
		return ""
	}
	problems := make([]error, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if m.ID != self {
			asking.Go(func() { problems[i] = r.askMember(ctx, m, self) })
		}
	}
	asking.Wait()
	if err := cmp.Or(cmp.Or(problems...), ctx.Err()); err != nil {
		return err.Error()
	}
	r.wasReached.Store(true)
	return ""
}

// askMember takes no objection from a member that is down, or is too old to know the question.
func (r *Readiness) askMember(ctx context.Context, m ensemble.Member, self int64) error {
	const maxReason = 1 << 10
	url := fmt.Sprintf("http://%s/reach/%d", net.JoinHostPort(m.Host, strconv.Itoa(r.Config.Admin.Port)), self)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := reachClient.Do(req)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return nil
	} else if err != nil {
		return fmt.Errorf("member %d has not said whether it can reach this one: %w", m.ID, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusConflict { // A proxy gives 5xx for a member that is down.
		return nil
	}
	why, _ := io.ReadAll(io.LimitReader(response.Body, maxReason)) // It only adds detail.
	return fmt.Errorf("member %d cannot reach this one (%s); if that outlasts a DNS cache, check the server lines and the network",
		m.ID, strings.TrimSpace(string(why)))
}

// answerMember dials a listed member as the peer would. A server that does not serve has
// no say: it is not ready itself, which holds a rollout just as well.
func (r *Readiness) answerMember(w http.ResponseWriter, req *http.Request) {
	id, err := strconv.ParseInt(req.PathValue("id"), 10, 64)
	m, listed := r.members().Find(id)
	if err != nil || !listed || !r.IsReady() {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	for _, addr := range m.ElectionAddrs() {
		var conn net.Conn
		if conn, err = reachDialer.DialContext(req.Context(), "tcp", addr); err == nil {
			conn.Close()
			fmt.Fprintln(w, "reached")
			return
		}
	}
	http.Error(w, fmt.Sprint(err), http.StatusConflict)
}
