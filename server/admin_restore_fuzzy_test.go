package server_test

import (
	"net/http"
	"testing"
)

func TestRestoreTakesAFuzzySnapshotOnlyOnRequest(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	m.dial().do(create("/kept", ""))
	fuzzy := fuzzySnapshot(t)
	undigested := fuzzy[:len(fuzzy)-digestBlockSize]
	wantMatch(t, m.upload(fuzzy).want(http.StatusBadRequest).at("error"), "do not match its own digest.*trust_fuzzy=true")
	wantMatch(t, m.upload(undigested).want(http.StatusBadRequest).at("error"), "has no digest.*trust_fuzzy=true")
	m.dial().do(getData("/kept"))

	m.ask("restore?trust_fuzzy=true", fuzzy, "Authorization", asSuperUser).want(http.StatusOK).shows(0x246a, "last_zxid")
	m.upload(apacheMachine(t, "plain").versionDir().read("snapshot.3c")).want(http.StatusOK)
}

func TestServerWithoutDigestsRestoresItsOwnSnapshot(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(settings{"digest.enabled": "false"})).start()
	m.dial().do(create("/kept", ""))
	m.upload(m.download()).want(http.StatusOK)
	m.dial().do(getData("/kept"))
}
