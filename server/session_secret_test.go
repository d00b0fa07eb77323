package server_test

import (
	"strings"
	"testing"

	sessions "github.com/paddock-zk/paddock/server/internal/session"
)

func TestSecretSessionPasswords(t *testing.T) {
	t.Parallel()
	secret := strings.Repeat("hunter2", 5)
	ps := newEnsemble(t, 2, 0, settings{"sessionPasswords": "secret", "sessionPasswords.secretFile": fileWith(t, secret)})
	ps[1].config.Settings["sessionPasswords.secretFile"] = fileWith(t, "\uFEFF"+secret+"\r\n")
	ps.start()
	s := ps[0].dial()

	guess, computed := s.Resume(), sessions.Password(s.Resume().Session)
	guess.Password = computed[:]
	ps[0].expectExpired(guess)
	s.do(getData("/")) // The guess has not even cost it its connection.

	ps[1].dialWith(s.Resume()).do(getData("/"))
	ps.stop()
	ps.start()
	ps[0].dialWith(s.Resume()).do(getData("/"))
	if shown := ps[0].word("conf") + ps[0].log.String(); strings.Contains(shown, "hunter2") {
		t.Errorf("the secret shows in:\n%s", shown)
	}
}
