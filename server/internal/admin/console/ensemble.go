package console

import (
	"context"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/admin"
)

const surveyTTL = time.Second

type ensembleView struct {
	Members []health.Member `json:"members"`
	// Shipping is in the words of the member that ships, if it could be asked.
	Shipping *health.Bucket `json:"shipping,omitempty"`
	// Leader is whom this member follows, even if that one could not be asked.
	Leader *int64 `json:"leader,omitempty"`
}

func (r *request) ensemble() (any, error) {
	return r.members.get(nil, func(ensembleView) (ensembleView, time.Duration) { return r.survey(), surveyTTL }), nil
}

// survey asks the other members on their client ports, as "paddock status" does.
func (r *request) survey() (view ensembleView) {
	survey, members := admin.Members(r.Reporter, r.serving)
	self := &members[slices.IndexFunc(members, func(m health.Member) bool { return m.Role != "" })]
	self.SetStatus(health.Status{Bucket: r.Shipped(r.serving.State().Applied()), Console: r.Admin.ConsoleURL()})
	if m := r.Member(); m != nil {
		status := m.Peer.Status()
		if leader, ok := status.Membership.Find(status.Leader); ok {
			view.Leader = &leader.ID
		}
	}
	// Other viewers share the result, so this one's leaving must not cut it short.
	report := survey.Run(context.WithoutCancel(r.http.Context()), members)
	view.Members, view.Shipping = report.Members, report.Bucket
	return view
}

func (r *request) top() (any, error) { return admin.Top(r.http, r.Reporter, r.serving, r.who) }

// askOthers passes on each other member's answer, and returns those that gave none.
func (r *request) askOthers(call health.Call, take func(member *int64, answer health.Answer)) (skipped []health.Source) {
	survey, members := admin.MembersAsCaller(r.http, r.Reporter, r.serving)
	sources, answers := survey.CallOthers(r.http.Context(), members, call)
	for i, source := range sources {
		if source.Problem != "" {
			skipped = append(skipped, source)
		} else if members[i].Role == "" {
			take(source.ID, answers[i])
		}
	}
	return skipped
}
