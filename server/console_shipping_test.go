package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/objectstore"
)

func (m *machine) awaitView(route string, want any, path ...any) {
	m.t.Helper()
	testkit.Await(m.t, fmt.Sprint(route, path), func() error {
		if reply := m.view(route); reply.status != http.StatusOK || reply.at(path...) != fmt.Sprint(want) {
			return fmt.Errorf("it is not %v in %s", want, reply.body)
		}
		return nil
	})
}

func TestEveryMemberKnowsThatShippingFailsAndWhy(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, withAdmin(nil)).shipTo(newTestBucket(t))
	for _, p := range all {
		p.link.showsProbes = true
	}
	leader, followers := all.start().roles()
	all.awaitShipper(leader)
	for _, p := range all {
		p.awaitView("server", 0, "shipping", "lagMs")
		p.awaitMetric("zk_bucket_access", "ok")
		p.view("ensemble").shows("http://"+leader.AdminAddr()+"/console/", "members", slices.Index(all, leader), "console")
	}

	for _, p := range all {
		p.link.inject(onBucketCall("put", "", func(bucketCall) error { return fmt.Errorf("%w: role secret-role", objectstore.ErrDenied) }))
	}
	leader.dial().do(create("/a", ""))
	for _, p := range all {
		p.awaitMetric("zk_bucket_fault", "denied")
		reply := p.view("server")
		reply.shows("failing", "shipping", "state")
		reply.lacks("secret-role")
		p.awaitView("ensemble", "denied", "shipping", "fault")
	}
	report := health.Survey{Timeout: testkit.Patience}.Run(t.Context(), []health.Member{{Address: followers[0].Addr()}})
	if report.Err() == nil || !strings.Contains(report.Bucket.Problem, "renew the credentials") {
		t.Errorf("one follower reports %+v", report.Bucket)
	}

	for _, p := range all.without(followers[0]) {
		p.link.inject(nil)
	}
	followers[0].link.inject(func(bucketCall) error { return objectstore.ErrNoBucket })
	followers[1].awaitMetric("zk_bucket_fault", "none")
	leader.awaitView("ensemble", "it could not ship if it led: the bucket does not exist; create it, or correct bucket.url",
		"members", slices.Index(all, followers[0]), "problem")
	followers[0].awaitView("ensemble", "shipping", "shipping", "state")
}

func TestShipperWhoseStoreHangsSaysSoBeforeACallFails(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(withAdmin(nil)).start()
	m.awaitView("server", "shipping", "shipping", "state")
	resume := make(chan struct{})
	m.link.inject(func(c bucketCall) error {
		select {
		case <-resume:
		case <-c.Done():
		}
		return c.do()
	})
	m.awaitView("server", "stalled", "shipping", "fault")
	close(resume)
	m.awaitView("server", "shipping", "shipping", "state")
}

func TestConsoleOfAReplicaTellsItsStalenessAndShowsThePast(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member := b.machine(nil).start()
	s := member.dial()
	s.do(create("/a", "one"))
	made := member.zxid()
	s.do(setData("/a", "two"))
	replica := b.replica(nil).start()
	replica.dial().catchesUpWith(member)

	for route := range strings.FieldsSeq("ensemble bucket top sessions watches znode/children?path=/") {
		replica.view(route).want(http.StatusOK)
	}
	if got := strings.Join(replica.history("path=/a"), ", "); got != "setData /a -one +two, create /a +one, window" {
		t.Errorf("the history is %s", got)
	}
	replica.viewAsSuper("znode?path=/a&at="+made.String()).shows(0, "stat", "version")
	replica.view("server").shows("following", "replica", "state")
	replica.view("bucket").shows(1, "timelines", 0, "timeline")

	member.stop()
	b.machine(nil).start()
	replica.awaitView("server", 2, "replica", "timeline")
	replica.view("bucket").shows(2, "timelines", 1, "timeline") // At once, though the last reading is fresh.

	replica.link.inject(func(bucketCall) error { return objectstore.ErrNoBucket })
	replica.awaitView("server", "the bucket does not exist; create it, or correct bucket.url", "replica", "problem")
}
