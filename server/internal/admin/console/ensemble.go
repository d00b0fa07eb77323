package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/health"
)

const (
	surveyTTL     = time.Second
	surveyTimeout = 2 * time.Second
)

type ensembleView struct {
	Members []health.Member `json:"members"`
	// Leader is whom this member follows, even if that one could not be asked.
	Leader *int64 `json:"leader,omitempty"`
}

func (r *request) ensemble() (any, error) {
	return r.members.get(func(ensembleView) (ensembleView, time.Duration) { return r.survey(), surveyTTL }), nil
}

// survey asks the other members on their client ports, as "paddock status" does.
func (r *request) survey() (view ensembleView) {
	survey := health.Survey{Timeout: surveyTimeout}
	_, port, isSecurePort := r.Config.CommandPort()
	if isSecurePort {
		survey.Dialer.TLS = r.Port.TLS()
	}
	self := r.Self(r.serving.Stats())
	var members []health.Member
	if m := r.Member(); m != nil {
		status := m.Peer.Status()
		members = survey.Members(status.Membership.Members, port)
		if leader, ok := status.Membership.Find(status.Leader); ok {
			view.Leader = &leader.ID
		}
	}
	if i := slices.IndexFunc(members, func(m health.Member) bool { return *m.ID == *self.ID }); i >= 0 {
		self.Address = cmp.Or(members[i].Address, r.Port.String())
		members[i] = self
	} else {
		self.Address = r.Port.String()
		members = append(members, self)
	}
	// Other viewers share the result, so this one's leaving must not cut it short.
	view.Members = survey.Run(context.WithoutCancel(r.http.Context()), members).Members
	return view
}
