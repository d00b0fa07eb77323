package server_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	sessions "github.com/paddock-zk/paddock/server/internal/session"
)

// guess is the handshake of somebody who knows only the session's id.
func (s session) guess() proto.ConnectRequest {
	hello := s.Resume()
	password := sessions.ApachePassword(hello.Session)
	hello.Password = password[:]
	return hello
}

func (s session) isGuessable() bool { return bytes.Equal(s.Resume().Password, s.guess().Password) }

// awaitRandomPasswords waits until each member has heard from all the others.
func (ps peers) awaitRandomPasswords() peers {
	for _, p := range ps {
		testkit.Await(p.t, "a random password", func() error {
			if p.dial().isGuessable() {
				return errors.New("it is Apache's")
			}
			return nil
		})
	}
	return ps
}

func TestGuessedPasswordDisturbsNoSession(t *testing.T) {
	t.Parallel()
	for name, extra := range map[string]settings{
		"global": nil, "no digests": {"digest.enabled": "false"},
		"upgraded": {"localSessionsEnabled": "true", "localSessionsUpgradingEnabled": "true"},
	} {
		t.Run(name, func(t *testing.T) {
			ps := newEnsemble(t, 3, 1, extra).start().awaitRandomPasswords()
			for i, home := range ps {
				s := home.dial()
				home.expectExpired(s.guess())
				s.do(createAs(proto.EphemeralSequential, "/lock"))
				for _, p := range ps {
					p.expectExpired(s.guess())
				}
				s.do(setData("/", "")) // It has kept its connection, and has not moved.
				ps[(i+1)%len(ps)].dialWith(s.Resume()).do(setData("/", ""))
			}
		})
	}
}

func TestWrongPasswordLeavesTheOwnersConnectionAlone(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"random", "apache"} {
		m := newMachine(t, settings{"sessionPasswords": kind}).start()
		s := m.dial()
		if s.isGuessable() != (kind == "apache") {
			t.Errorf("with sessionPasswords=%s, the password is %x", kind, s.Resume().Password)
		}
		for _, password := range [][]byte{nil, make([]byte, proto.PasswordSize), append(s.Resume().Password, 0)} {
			wrong := s.Resume()
			wrong.Password = password
			m.expectExpired(wrong)
		}
		s.do(getData("/"))
	}
}

func TestRandomPasswordOutlastsRestartsAndIsStoredNowhere(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"snapCount": "2"}).start()
	inSnapshot := m.dial()
	inSnapshot.do(create("/a", ""))
	inSnapshot.do(create("/b", ""))
	m.awaitLog("wrote a snapshot")
	m.stop()
	m.config.Settings["snapCount"] = "1000"
	inLog := m.start().dial()
	m.stop()
	m.start()
	files, _ := filepath.Glob(filepath.Join(m.config.DataDir, "version-2", "*"))
	for _, s := range []session{inSnapshot, inLog} {
		m.expectExpired(s.guess())
		m.dialWith(s.Resume()).do(getData("/a"))
		for _, file := range files {
			password := s.Resume().Password
			if b, _ := os.ReadFile(file); bytes.Contains(b, password) || bytes.Contains(b, hex.AppendEncode(nil, password)) {
				t.Errorf("%s holds a password", file)
			}
		}
	}
}

func TestWipedMemberResumesSessionsWithRandomPasswords(t *testing.T) {
	t.Parallel()
	leader, followers := newEnsemble(t, 3, 0, nil).start().awaitRandomPasswords().roles()
	s, wiped := leader.dial(), followers[0]
	wiped.stop()
	peers{wiped}.wipe().start()
	wiped.expectSyncedBy("SNAP")
	wiped.expectExpired(s.guess())
	wiped.dialWith(s.Resume()).do(getData("/"))
}

func TestPasswordsAreRandomOnceEveryMemberHasBeenHeardAndStaySo(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 2, 1, nil)
	voters := all[:2].start()
	earlier := voters[0].dial()
	if voters[0].awaitLog("members=[3]"); !earlier.isGuessable() {
		t.Fatal("the password is random, though server 3 may be Apache")
	}
	all[2:].start()
	all.awaitRandomPasswords()
	all[2].dialWith(earlier.Resume()).do(getData("/"))

	all.stop()
	for _, p := range voters.start() {
		if p.dial().isGuessable() {
			t.Errorf("server %s gives guessable passwords while a member is down", p.id())
		}
	}
}

func TestWipedMemberGivesRandomPasswordsWhileAnotherIsDown(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 2, nil).start().awaitRandomPasswords()
	_, followers := all[:3].roles()
	wiped, down := followers[:1], all[4]
	down.stop()
	wiped.stop()
	if wiped.wipe().start()[0].dial().isGuessable() {
		t.Error("the password is guessable, though every member can check a random one")
	}
	wiped.stop()
	if wiped.start()[0].dial().isGuessable() {
		t.Error("the password is guessable after a restart")
	}
}

func TestNewlyListedMemberMayBeApacheUntilItIsHeard(t *testing.T) {
	t.Parallel()
	voters := newEnsemble(t, 2, 1, nil)[:2]
	line := voters[0].config.Settings["server.3"]
	for _, p := range voters {
		delete(p.config.Settings, "server.3")
	}
	voters.start().awaitRandomPasswords().stop()
	voters.set("server.3", line)
	for _, p := range voters.start() {
		if !p.dial().isGuessable() {
			t.Errorf("server %s gives random passwords, which server 3 may be unable to check", p.id())
		}
	}
}

// beginResume returns the outcome of a handshake that may have to wait.
func (p *peer) beginResume(s session) <-chan error {
	resumed := make(chan error, 1)
	go func() {
		conn, err := client.Dial(p.t.Context(), p.Addr(), s.Resume())
		if err == nil {
			conn.Close()
		}
		resumed <- err
	}()
	return resumed
}

func TestMemberThatHasYetToHearOfASessionResumesIt(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 1, 1, nil)
	leader, behind := all[0], all[1]
	link := all[1:].reachThroughProxies(leader)
	all.start().awaitRandomPasswords()
	catchUp := link.toCaller.begin(t)
	s := leader.dial()
	ask := link.toBackend.begin(t)
	resumed := behind.beginResume(s)
	testkit.Await(t, "a question to the leader, or an answer to the client", func() error {
		if link.toBackend.entered.Load() == 0 && len(resumed) == 0 {
			return errors.New("there is neither")
		}
		return nil
	})
	ask()
	catchUp()
	if err := <-resumed; err != nil {
		t.Error(err)
	}
}

func TestRollingRestartHandsBackApachesPasswords(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 0, nil).start().awaitRandomPasswords()
	first := ps[0].dial()
	first.do(createAs(proto.Ephemeral, "/lock"))
	ps[0].stop()
	ps[0].config.Settings["sessionPasswords"] = "apache"
	ps[:1].start()
	ps.roles()

	second := ps[0].dialWith(first.Resume())
	if !second.isGuessable() {
		t.Fatal("the resume has not handed back Apache's password")
	}
	// The other members take it before they restart, and the old one too, in case the reply was lost.
	for _, p := range ps {
		p.dialWith(second.Resume()).do(setData("/lock", ""))
		p.dialWith(first.Resume()).do(setData("/lock", ""))
	}
}

func TestHandingBackAPasswordRevivesNoSession(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 1, 1, nil)
	leader, behind := all[0], all[1]
	behind.config.Settings["sessionPasswords"] = "apache"
	link := all[1:].reachThroughProxies(leader)
	all.start()[:1].awaitRandomPasswords()
	s := leader.dial()
	behind.dial().do(syncRequest)
	catchUp := link.toCaller.begin(t)
	resumed := behind.beginResume(s)
	s.expectHangUp() // The leader has said that the session is open.
	leader.dialWith(s.Resume()).do(proto.Request{Op: proto.OpCloseSession})
	catchUp()
	if err := <-resumed; !errors.Is(err, client.ErrSessionExpired) {
		t.Errorf("got %v, want the session to have expired", err)
	}
}

func TestSecretSessionPasswords(t *testing.T) {
	t.Parallel()
	secret := strings.Repeat("hunter2", 5)
	ps := newEnsemble(t, 2, 0, settings{"sessionPasswords": "secret", "sessionPasswords.secretFile": fileWith(t, secret)})
	ps[1].config.Settings["sessionPasswords.secretFile"] = fileWith(t, "\uFEFF"+secret+"\r\n")
	ps.start()
	s := ps[0].dial()

	ps[0].expectExpired(s.guess())
	s.do(getData("/")) // The guess has not even cost it its connection.

	ps[1].dialWith(s.Resume()).do(getData("/"))
	ps.stop()
	ps.start()
	ps[0].dialWith(s.Resume()).do(getData("/"))
	if shown := ps[0].word("conf") + ps[0].log.String(); strings.Contains(shown, "hunter2") {
		t.Errorf("the secret shows in:\n%s", shown)
	}
}

func TestVerifiersOfVersion1StillResumeTheirSessions(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil)
	d := m.versionDir()
	d.check(os.CopyFS(m.config.DataDir, os.DirFS("testdata/formats/verifiers-v1")))
	var hellos struct{ InSnapshot, InLog proto.ConnectRequest }
	text, err := os.ReadFile("testdata/formats/verifiers-v1/expected.json")
	d.check(errors.Join(err, json.Unmarshal(text, &hellos)))
	m.start()
	for _, hello := range []proto.ConnectRequest{hellos.InSnapshot, hellos.InLog} {
		m.expectExpired(m.dialWith(hello).guess())
	}
}
