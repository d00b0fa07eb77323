package config

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// FuzzServerLines reads its input as a peer's membership, and as each part of a
// client's reconfig. What is accepted is stored as text, and must read back.
func FuzzServerLines(f *testing.F) {
	f.Add("server.1=a:2888:3888;2181\nserver.2=[::1]:1:2|b:3:4:observer;[fe80::1%eth0]:5\nversion=1f")
	f.Add("server.1=a:1:2,server.2=0.0.0.0:1:2:participant,group.1=1:2,weight.2=3")
	f.Add("server.3 = c.example.:1:2 ; 127.0.0.1:3")
	f.Add("2, 7")
	for _, host := range []string{"[::1%a b]", "[::1%a,b]", "[::1%a\nserver.9=x:1:2]", "[::ffff:1.2.3.4%a]", "[a]", "[a:b]", "a=b", "[::1%a|b]", "[::1%[]", "[::1%a;b]"} {
		f.Add("server.3=" + host + ":1:2;3")
		f.Add("server.3=c:1:2;" + host + ":3")
	}
	f.Fuzz(func(t *testing.T, text string) {
		testkit.CheckAllocations(t, len(text))
		readsBack := func(m ensemble.Membership) {
			if again, err := ensemble.ParseMembership(m.Text()); err != nil || again.Text() != m.Text() {
				t.Fatalf("%q came back as %q (%v)", m.Text(), again.Text(), err)
			}
		}
		if m, err := ensemble.ParseMembership(text); err == nil {
			readsBack(m)
		}
		present := ensemble.Members{{ID: 1, Host: "a", QuorumPort: 1, ElectionPort: 2}, {ID: 2, Host: "b", QuorumPort: 1, ElectionPort: 2}}
		for _, parts := range [][3][]byte{{0: []byte(text)}, {1: []byte(text)}, {2: []byte(text)}} {
			next, err := ensemble.Reconfigure(&ensemble.Config{MultiAddress: true}, present, parts[0], parts[1], parts[2])
			if err == nil && len(next.Voters()) > 0 {
				readsBack(ensemble.Membership{Members: next})
			}
		}
	})
}
