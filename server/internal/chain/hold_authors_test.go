package chain

import (
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

func TestAWriteThatIsProposedAgainGainsNoLaterLogin(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		c := r.open(on)
		c.send(createA, proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("ann:pw")}, createWith("/b", nil))
		r.endTerm()
		r.elect(r.leader.Chain)
		var authors txn.Authors
		for _, want := range [][]string{nil, {"digest:ann"}} {
			if len(r.proposed) == 0 {
				t.Fatal("a write is missing")
			}
			if got := authors.Next(r.proposed[0].Data); got == nil || !slices.Equal(got.Users, want) {
				t.Fatalf("the author is %v, want the users %q", got, want)
			}
			r.commit()
		}
	})
}
