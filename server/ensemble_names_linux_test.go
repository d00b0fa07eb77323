package server_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/tree"
)

// name gives each member a host name that nobody has published, for all of its ports.
func (ps peers) name() (names []string) {
	for _, p := range ps {
		name, key := strings.ToLower(rand.Text())+".test", "server."+p.id()
		ps.set(key, strings.ReplaceAll(p.config.Settings[key], "127.0.0.1", name))
		p.t.Cleanup(func() { published.Delete(name) })
		names = append(names, name)
	}
	return names
}

func TestNamesThatComeLateOrMoveNeedNoOtherMembersRestart(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable)
	names := all.name()
	published.Store(names[2], 13)
	all[2].start().awaitLog("no such host")
	started := make(chan error, 2)
	for _, p := range all[:2] {
		go func() { started <- p.tryStart(t.Context()) }()
		p.awaitLog("waiting for this server's address")
	}
	published.Store(names[0], 11)
	published.Store(names[1], 12)
	for range all[:2] {
		if err := <-started; err != nil {
			t.Fatal(err)
		}
	}
	all.roles()
	s := all[0].dial()
	s.do(create("/a", ""))
	members := string(s.do(getData(tree.ConfigPath)).Data)
	if !strings.Contains(members, "server.1="+names[0]+":") {
		t.Fatalf("the membership does not hold the name as it was written:\n%s", members)
	}

	// The lowest id can only be dialled, so the others must find it.
	all[0].stop()
	published.Store(names[0], 21)
	all[:1].start()
	all.roles()
	if _, kept := all.agree()["/a"]; !kept || !strings.HasPrefix(all[0].Addr(), "127.0.0.21:") {
		t.Errorf("the write is kept: %t, and the member is at %s", kept, all[0].Addr())
	}
	for _, p := range all { // A new address is no new membership.
		p.dial().expectData(tree.ConfigPath, members)
	}
}

func TestMemberWhoseNameFirstMeantAnotherAddressMovesItsPorts(t *testing.T) {
	t.Parallel()
	pair := newEnsemble(t, 2, 0, nil)
	names := pair.name()
	for i, p := range pair { // Neither finds the other's name until both have bound.
		published.Store(names[i], 1)
		p.start()
		published.Delete(names[i])
		p.awaitLog("no such host")
	}
	published.Store(names[0], 11)
	published.Store(names[1], 12)
	pair.roles()
	pair[0].dial().do(create("/a", ""))
	for _, p := range pair {
		p.awaitLog("name has a new address")
	}
}
