package sasl

import (
	"strings"
	"testing"
)

var annsAcceptor = &digestAcceptor{Clients, map[string]string{"ann": "hunter2", "bob": "his own"}}

// respond returns a challenge that waits for its response, and a login that has made one.
func respond(t *testing.T, initiator *digestInitiator) (Challenge, *digestLogin, string) {
	t.Helper()
	challenge, login := annsAcceptor.Challenge(), &digestLogin{digestInitiator: initiator, begun: true}
	token, _, err := challenge.Step(nil)
	if err == nil {
		token, _, err = login.Step(token)
	}
	if err != nil {
		t.Fatal(err)
	}
	return challenge, login, string(token)
}

func TestDigestRefusals(t *testing.T) {
	ann := &digestInitiator{Clients, "ann", "hunter2"}
	_, _, earlier := respond(t, ann)
	for _, c := range []struct {
		initiator *digestInitiator
		edit      func(string) string
		want      string
	}{
		{&digestInitiator{Clients, "bob", "hunter2"}, strings.Clone, `password of "bob" is wrong`},
		{&digestInitiator{Clients, "hunter2", ""}, strings.Clone, "user is unknown"},
		{&digestInitiator{Peers, "ann", "hunter2"}, strings.Clone, "another service"},
		{ann, func(string) string { return earlier }, "not to this connection's challenge"},
		{ann, strings.NewReplacer("qop=auth", "qop=auth-conf").Replace, "not offered"},
		{ann, func(s string) string { return s + `,username="bob"` }, "not DIGEST-MD5"},
		{ann, func(s string) string { return s + `,open="quote` }, "not DIGEST-MD5"},
		{ann, func(s string) string { return s + ",long=" + strings.Repeat("x", maxDigestToken) }, "not DIGEST-MD5"},
	} {
		challenge, _, response := respond(t, c.initiator)
		_, done, err := challenge.Step([]byte(c.edit(response)))
		if done || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v (done: %t), want %q", err, done, c.want)
		}
	}
}

func TestNobodyActsAsAnother(t *testing.T) {
	challenge, login, response := respond(t, &digestInitiator{Clients, "ann", "hunter2"})
	plain := login.sent.proof("hunter2", "AUTHENTICATE")
	login.sent["authzid"] = "bob"
	response = strings.Replace(response, plain, login.sent.proof("hunter2", "AUTHENTICATE"), 1) + `,authzid="bob"`
	if _, done, err := challenge.Step([]byte(response)); !done || challenge.User() != "ann" {
		t.Fatalf("logged in as %q (%v), want ann", challenge.User(), err)
	}
}

func TestAcceptorMustKnowThePassword(t *testing.T) {
	_, login, _ := respond(t, &digestInitiator{Clients, "ann", "hunter2"})
	if _, done, err := login.Step([]byte("rspauth=" + login.sent.proof("a guess", ""))); done || err == nil {
		t.Fatal("a wrong rspauth passed")
	}
}
