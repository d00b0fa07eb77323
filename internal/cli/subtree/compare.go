package subtree

import (
	"bytes"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Compare sets each node's state from what is live. It fails if the sequence
// counters are too far below the old ones for this session to raise.
func (c *Copy) Compare(s *Session, progress Progress) (err error) {
	// Below a znode that is missing, all are, so a subtree that is gone takes no more reads.
	above := c.Nodes[:min(c.ancestors+1, len(c.Nodes))]
	if err := s.each(above, read(proto.OpGetData), (*Node).compareData); err != nil {
		return err
	}
	if below := c.Nodes[len(above):]; len(below) > 0 && above[c.ancestors].State != Missing {
		if err := s.each(below, read(proto.OpGetData), progress.counting("Compared the data of", len(below), (*Node).compareData)); err != nil {
			return err
		}
	}
	found := c.In(Same, Different)
	if err := s.each(found, read(proto.OpGetACL), progress.counting("Compared the ACLs of", len(found), (*Node).compareACL)); err != nil {
		return err
	}
	c.Steps, err = c.countSteps(s, false)
	return err
}

func (n *Node) compareData(reply client.Reply) {
	stat := reply.Stat
	switch {
	case reply.Code == proto.NoNode:
		n.State = Missing
	case n.isAncestor:
		n.State = Same
	case reply.Code != proto.OK:
		n.State = Unreadable
	case stat.EphemeralOwner != 0:
		n.State = Taken
	case bytes.Equal(reply.Data, n.old.Data) && (reply.Data == nil) == (n.old.Data == nil):
		n.State = Same
	default:
		n.State, n.dataDiffers = Different, true
	}
	n.live = versions{stat.Version, stat.AVersion}
	n.noteCounter(reply)
}

func (n *Node) noteCounter(reply client.Reply) {
	n.counter, n.isCounterHidden = reply.Stat.SequenceCounter(), reply.Code == proto.NoAuth
}

func (n *Node) compareACL(reply client.Reply) {
	switch {
	case reply.Code == proto.NoNode:
		n.State, n.live, n.counter = Missing, versions{}, 0
	case reply.Code != proto.OK:
		n.State = Unreadable
	case !slices.EqualFunc(n.old.ACL.Entries(), reply.ACL, looksLike):
		n.State, n.aclDiffers = Different, true
		n.becomesPublic = acl.IsPublic(n.old.ACL.Entries()) && !acl.IsPublic(reply.ACL)
	}
}

// looksLike allows for the password hash that only a znode's admin is shown.
func looksLike(stored, shown acl.Entry) bool {
	if user, _, _ := strings.Cut(stored.ID, ":"); stored.Scheme == "digest" && shown.ID == user+":x" {
		stored.ID = shown.ID
	}
	return stored == shown
}
