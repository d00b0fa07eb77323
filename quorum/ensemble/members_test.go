package ensemble

import (
	"slices"
	"testing"
)

var members = Members{
	{ID: 3, Host: "127.0.0.1", QuorumPort: 2883, ElectionPort: 3883, ClientHost: "127.0.0.1", ClientPort: 2183},
	{ID: 4, Host: "zk4.example", QuorumPort: 2888, ElectionPort: 3888},
	{ID: 8, Host: "::1", QuorumPort: 2888, ElectionPort: 3888, Observer: true, ClientHost: "::", ClientPort: 2181},
	{ID: 17, Host: "127.0.0.1", QuorumPort: 2887, ElectionPort: 3887},
}

// The order and the spelling of IPv6 are those in the votes of ZooKeeper 3.8.0.
func TestTextIsApaches(t *testing.T) {
	const want = `server.17=127.0.0.1:2887:3887:participant
server.3=127.0.0.1:2883:3883:participant;127.0.0.1:2183
server.4=zk4.example:2888:3888:participant
server.8=[0:0:0:0:0:0:0:1]:2888:3888:observer;[0:0:0:0:0:0:0:0]:2181
version=0`
	if got := (Membership{Members: members}).Text(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestQuorumIsMoreThanHalfOfTheVoters(t *testing.T) {
	for _, test := range []struct {
		members Members
		present []int64
		want    bool
	}{
		{members, []int64{3, 17}, true},
		{members, []int64{3, 8, 99}, false},
		{members[:2], []int64{3}, false},
		{members[:1], []int64{3}, true},
	} {
		if got := test.members.IsQuorum(func(id int64) bool { return slices.Contains(test.present, id) }); got != test.want {
			t.Errorf("%v of %v: got %v", test.present, test.members.Voters(), got)
		}
	}
}

func TestObserversAndUnlistedServersDoNotVote(t *testing.T) {
	if got := members.Voters(); !slices.Equal(got, []int64{3, 4, 17}) {
		t.Errorf("voters %v", got)
	}
	for id, want := range map[int64]bool{3: true, 8: false, 99: false} {
		if got := members.IsVoter(id); got != want {
			t.Errorf("IsVoter(%d) is %v", id, got)
		}
	}
}

func TestAddressesBracketIPv6(t *testing.T) {
	self := (&Config{ID: 8, Members: members}).Self()
	if quorum, election := self.QuorumAddrs()[0], self.ElectionAddrs()[0]; quorum != "[::1]:2888" || election != "[::1]:3888" {
		t.Errorf("got %s and %s", quorum, election)
	}
}
