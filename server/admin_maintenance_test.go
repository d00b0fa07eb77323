package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/server"
)

func TestSuperuserDoesPlannedWorkOnTheAdminPort(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, withAdmin(nil))
	post := func(via *peer, command string) adminReply {
		return via.ask(command, []byte{}, "Authorization", asSuperUser)
	}
	for _, command := range []string{"transfer_leader", "drain", "undrain", "rebalance"} {
		a.ask(command, []byte{}).want(http.StatusUnauthorized)
		a.ask(command, []byte{}, "Authorization", "digest root:guess").want(http.StatusForbidden)
		post(a, command+"?id=").want(http.StatusBadRequest)
	}
	s := b.dial()
	post(a, fmt.Sprint("transfer_leader?id=", b.number())).want(http.StatusOK).shows(b.number(), "leader")
	s.do(create("/a", ""))
	drained := post(b, "drain?over=1s").want(http.StatusOK)
	drained.shows(1, "closed")
	drained.shows(false, "leads")
	s.expectHangUp()
	b.expectTurnedAway(s.Resume())
	post(a, fmt.Sprint("transfer_leader?id=", b.number())).want(http.StatusConflict)
	for _, viewer := range []*peer{a, b} {
		if _, body := fetch(t, viewer.AdminAddr(), "/console/api/v1/ensemble"); strings.Count(body, `"drained":true`) != 1 {
			t.Errorf("the console of server %d has %s", viewer.number(), body)
		}
	}
	post(leader, fmt.Sprint("undrain?id=", b.number())).want(http.StatusOK)
	b.dialWith(s.Resume()).do(getData("/a"))
	post(a, "rebalance").want(http.StatusOK).shows(true, "even")
}

func TestUndrainEndsASlowDrainThatHasOutlivedItsCaller(t *testing.T) {
	t.Parallel()
	_, a, _ := startTrio(t, withAdmin(nil))
	first, second := a.dial(), a.dial()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+a.AdminAddr()+"/commands/drain?over=1h", nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", asSuperUser)
	go func() {
		if response, err := new(http.Transport).RoundTrip(req); err == nil {
			response.Body.Close()
		}
	}()
	first.expectHangUp()
	interrupt()
	second.expectSilence() // Its turn is in half an hour.
	a.expectTurnedAway(first.Resume())
	a.ask("undrain", []byte{}, "Authorization", asSuperUser).want(http.StatusOK)
	second.do(getData("/"))
	a.dialWith(first.Resume()).do(getData("/"))
}

func TestRebalanceSparesLocalSessions(t *testing.T) {
	t.Parallel()
	_, a, _ := startTrio(t, withAdmin(settings{"localSessionsEnabled": "true"}))
	sessions := []session{a.dial(), a.dial(), a.dial()}
	reply := a.ask("rebalance", []byte{}, "Authorization", asSuperUser).want(http.StatusOK)
	reply.shows(false, "even")
	reply.shows(0, "closed")
	for _, s := range sessions {
		s.do(getData("/"))
	}
}

func TestKeepersWordsMoveTheLeadOnceASecond(t *testing.T) {
	t.Parallel()
	const requested, yielded = "Sent leadership request to leader.", "Sent yield leadership request to leader."
	leader, a, b := startTrio(t, nil)
	all := peers{leader, a, b}
	say := func(p *peer, word, want string) {
		t.Helper()
		if got := p.word(word); got != want {
			t.Fatalf("%s gave %q", word, got)
		}
	}
	say(leader, "rqld", requested) // Neither has anything to do.
	say(a, "ydld", yielded)
	all.awaitLeader(leader)
	say(a, "rqld", requested)
	all.awaitLeader(a)
	began := server.MemberOf(a.Server).Port.Chain().Stats().Began
	say(a, "ydld", yielded)
	if gap := time.Since(began); gap < time.Second {
		t.Errorf("the lead moved again after %v", gap)
	}
	testkit.Await(t, "another leader", func() error {
		if now, _ := all.roles(); now == a {
			return errors.New("the one that yielded leads")
		}
		return nil
	})
}

func TestKeepersWordsMoveNoLeadForStrangers(t *testing.T) {
	t.Parallel()
	for want, extra := range map[string]settings{
		"not in the whitelist": {"4lw.commands.whitelist": "ruok"},
		"requires a login":     {"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"},
	} {
		m := newMachine(t, extra).start()
		for _, word := range []string{"rqld", "ydld"} {
			if got := m.word(word); !strings.Contains(got, want) {
				t.Errorf("%s gave %q, want %q", word, got, want)
			}
		}
	}
}
