//go:build interop

package integration

import (
	"net"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/security/sasl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Apache let a principal with no host join its ensemble (CVE-2023-44981).
func TestKerberosPeerMustBeAtAMembersHost(t *testing.T) {
	m, _ := byKerberos(t)
	leader, _ := startPair(t, m.settings, rig.Paddock, rig.Paddock)
	line := strings.Split(leader.Settings["server.2"], ":")
	quorumAddr := net.JoinHostPort(line[0], line[1])
	for section, refusal := range map[string]string{"QuorumLearner": "", "Alice": "has no host", "Bob": "is on no server line"} {
		conn, err := net.Dial("tcp", quorumAddr)
		if err != nil {
			t.Fatal(err)
		}
		caller := sasl.PeerLogins{Initiator: m.initiator(t, section, sasl.Peers), Principal: peerPrincipal}
		err = caller.LogIn(t.Context(), conn, quorumAddr)
		conn.Close()
		if wasRefused := err != nil; wasRefused != (refusal != "") {
			t.Fatalf("logging in with the section %s: %v", section, err)
		}
		leader.AwaitOutput(refusal)
	}
}

func TestKerberosTickets(t *testing.T) {
	m, kdc := byKerberos(t)
	server := rig.NewPaddock(t, rig.Settings{"authProvider.1": m.settings["authProvider.1"]})
	server.Env = []string{"JVMFLAGS=-Xmx1g -D" + jaasKey + "=" + m.settings[jaasKey] + " -D" + krb5Key + "=" + kdc.ConfigFile}
	server.Start()
	expectRefused := func(token []byte, reason string) {
		t.Helper()
		if reply, err := server.Dial().Do(proto.Request{Op: proto.OpSASL, Data: token}); err != nil || reply.Code != proto.AuthFailed {
			t.Fatalf("got %v (%v), want a refusal: %s", reply.Code, err, reason)
		}
		server.AwaitOutput(reason)
	}
	alice := m.initiator(t, "Alice", sasl.Clients)
	firstToken := func(principal string) []byte {
		t.Helper()
		token, _, err := alice.Begin(principal).Step(nil)
		if err != nil {
			t.Fatal(err)
		}
		return token
	}

	token := firstToken(servicePrincipal)
	if reply, err := server.Dial().Do(proto.Request{Op: proto.OpSASL, Data: token}); err != nil || reply.Code != proto.OK {
		t.Fatalf("a fresh token got %v (%v)", reply.Code, err)
	}
	expectRefused(token, "used before")
	expectRefused(token[:len(token)/2], "not Kerberos")
	expectRefused(firstToken(peerPrincipal), "the ticket is for")

	kdc.Rekey(t, servicePrincipal)
	reply, err := m.logIn(t, server, "Bob").Do(proto.Request{Op: proto.OpWhoAmI})
	if want := "hbase/node7.example@" + rig.Realm; err != nil || reply.Identities[1].User != want {
		t.Fatalf("after new keys, got %v (%v), want %s", reply.Identities, err, want)
	}

	kdc.Kill()
	if code, err := server.Dial().LogIn(alice.Begin(servicePrincipal)); code != proto.OK || err != nil {
		t.Fatalf("a ticket from before the KDC stopped got %v (%v)", code, err)
	}
}
