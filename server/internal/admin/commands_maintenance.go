package admin

import (
	"net/http"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file holds the commands for planned work. They do what their namesakes on the command line do.

const maintenanceTimeout = 5 * time.Second

// job is a command's work, with its parameters.
type job struct {
	health.Maintenance
	id   *int64
	over time.Duration
}

// planned is for a command that only a superuser may give, and only to a member.
func planned(run func(*request, job) (fields, error)) func(*request) (fields, error) {
	return func(r *request) (fields, error) {
		if err := r.authorize(); err != nil {
			return nil, err
		}
		if r.Member() == nil {
			return nil, failure(http.StatusConflict, "This is for a member of an ensemble, and not for a standalone server or a replica")
		}
		j, err := r.job()
		if err != nil {
			return nil, failure(http.StatusBadRequest, err.Error())
		}
		result, err := run(r, j)
		if err != nil {
			return nil, failure(http.StatusConflict, err.Error())
		}
		return result, nil
	}
}

func (r *request) job() (j job, err error) {
	j.Survey, _ = MembersAsCaller(r.http, r.Reporter, r.serving)
	j.Timeout, j.Self, j.over = maintenanceTimeout, r.Config.Ensemble.ID, health.Briskly
	j.Obey = func(order health.Order) error { return r.Orders.obey(order, r.Admin.provenIdentity(r.http)) }
	j.Members = func() []health.Member {
		_, members := Members(r.Reporter, r.serving)
		self := slices.IndexFunc(members, func(m health.Member) bool { return m.Role != "" })
		members[self].SetStatus(r.Orders.Status(r.serving.State().Applied(), ""))
		return members
	}
	query := r.http.URL.Query()
	if query.Has("id") {
		id, err := health.ParseMemberID(query.Get("id"))
		if j.id = &id; err != nil {
			return j, err
		}
	}
	if query.Has("over") {
		j.over, err = health.ParseSpread(query.Get("over"))
	}
	return j, err
}

func (j job) idOr(otherwise int64) int64 {
	if j.id == nil {
		return otherwise
	}
	return *j.id
}

func (r *request) transferLeader(j job) (fields, error) {
	t, err := j.TransferLead(r.http.Context(), j.idOr(ensemble.AnyVoter))
	return fields{"from": t.From, "leader": t.Leader}, err
}

func (r *request) drain(j job) (fields, error) {
	return drainFields(j.Drain(r.http.Context(), j.idOr(j.Self), j.over))
}

func (r *request) undrain(j job) (fields, error) {
	return drainFields(j.Undrain(r.http.Context(), j.idOr(j.Self)))
}

func drainFields(d health.Drain, err error) (fields, error) {
	return fields{"member": d.Member, "drained": d.IsDrained, "closed": d.Closed, "leads": d.Leads}, err
}

func (r *request) rebalance(j job) (fields, error) {
	b, err := j.Rebalance(r.http.Context(), j.over)
	return fields{"members": b.Members, "rounds": b.Rounds, "closed": b.Closed, "even": b.IsEven, "problem": b.Problem}, err
}
