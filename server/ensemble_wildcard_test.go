//go:build netns

package server_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// These servers listen on every interface, so there must be none but loopback.
func requireNamespace(t *testing.T) {
	all, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, found := range all {
		if found.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			t.Fatalf("%s is up; run make test-netns", found.Name)
		}
	}
}

func TestInANamespaceMembersThatListenEverywhereMeetThroughProxies(t *testing.T) {
	requireNamespace(t)
	rollBehindProxies(t, settings{"quorumListenOnAllIPs": "true"})
}

func TestInANamespaceMembersThatCallThemselvesTheWildcardRejoin(t *testing.T) {
	requireNamespace(t)
	for _, size := range []int{2, 3} {
		for _, reconfigEnabled := range []string{"false", "true"} {
			t.Run(fmt.Sprint(size, " members, reconfig ", reconfigEnabled), func(t *testing.T) {
				all := newEnsemble(t, size, 0, settings{"reconfigEnabled": reconfigEnabled})
				for _, p := range all {
					key := "server." + p.id()
					p.config.Settings[key] = strings.Replace(p.config.Settings[key], "127.0.0.1", "0.0.0.0", 1)
				}
				all.start()
				for _, p := range all {
					p.stop()
					peers{p}.start()
					all.roles()
					p.dial().do(createAs(proto.PersistentSequential, "/n"))
				}
				if got := len(all.agree()); got != 1+size {
					t.Errorf("%d znodes, want the root and one for each restart", got)
				}
				for _, p := range all { // On one machine the wildcard would work, so see that it is not what they dial.
					for _, other := range all.without(p) {
						if conf := p.word("conf"); !strings.Contains(conf, "server."+other.id()+"=127.0.0.1:") {
							t.Errorf("server %s has lost the address of server %s:\n%s", p.id(), other.id(), conf)
						}
					}
				}
			})
		}
	}
}
