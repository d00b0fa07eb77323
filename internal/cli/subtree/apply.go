package subtree

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Apply creates what [Copy.Compare] found missing, raises sequence counters and,
// with overwrite, resets what it found different. It calls progress after each
// write. A refusal is no error: it is a node's state.
func (c *Copy) Apply(s *Session, overwrite bool, progress func()) error {
	write := func(nodes []*Node, request func(*Node) proto.Request, done func(*Node)) error {
		return s.each(nodes, request, func(n *Node, reply client.Reply) {
			progress()
			if reply.Code == proto.OK {
				done(n)
			} else {
				n.State, n.Refusal = Refused, reply.Code
			}
		})
	}
	if overwrite {
		// The ACL goes first, so that old data never shows under a wider one. But
		// one that opens a znode to all goes last, lest it show what is there now.
		aclFirst := c.different(func(n *Node) bool { return n.aclDiffers && !n.becomesPublic })
		if err := write(aclFirst, (*Node).setACL, (*Node).noteSetACL); err != nil {
			return err
		}
		if err := write(c.different(func(n *Node) bool { return n.dataDiffers }), (*Node).setData, (*Node).noteSetData); err != nil {
			return err
		}
		if err := write(c.In(Different), (*Node).setACL, (*Node).noteSetACL); err != nil {
			return err
		}
	}
	// One refusal fails a whole multi, so what is left is then tried znode by znode.
	for _, singly := range []bool{false, true} {
		if err := c.createAndRaise(s, singly, progress); err != nil {
			return err
		}
	}
	empty := slices.DeleteFunc(c.In(Created), func(n *Node) bool { return !n.lacksData })
	return write(empty, (*Node).setData, func(n *Node) { n.live.version++ })
}

func (c *Copy) different(keep func(*Node) bool) []*Node {
	return slices.DeleteFunc(c.In(Different), func(n *Node) bool { return !keep(n) })
}

func (c *Copy) createAndRaise(s *Session, singly bool, progress func()) error {
	existing := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.State == Missing || n.old.CVersion == 0 })
	if err := s.each(existing, read(proto.OpExists), (*Node).noteCounter); err != nil {
		return err
	}
	plan, err := c.pack(s, singly)
	if err != nil {
		return err
	}
	for _, i := range plan.Empty {
		c.Nodes[i].lacksData = true
	}
	return s.doAll(len(plan.Writes), func(i int) proto.Request { return plan.Writes[i].Request }, func(i int, reply client.Reply) {
		progress()
		write := plan.Writes[i]
		_, code := reply.Refusal(write.Request)
		for _, n := range c.Nodes[write.from:write.to] {
			switch {
			case code == proto.OK && n.State == Missing:
				n.State = Created
			case code != proto.OK && singly && n.State != Refused:
				n.State, n.Refusal = Refused, code
			}
		}
	})
}

func (c *Copy) pack(s *Session, singly bool) (Plan, error) {
	targets := make([]Target, len(c.Nodes))
	for i, n := range c.Nodes {
		targets[i] = Target{Path: n.Path, Have: n.counter}
		if n.State == Missing {
			targets[i].Create = new(n.create())
		}
		if c.isToBeRaised(i) && !n.isCounterHidden {
			targets[i].Want = n.old.CVersion
		}
	}
	return Packer{Do: s.conn.Do, MaxRequest: s.servers.MaxRequest, Singly: singly}.Pack(targets)
}

func (n *Node) setACL() proto.Request {
	return proto.Request{Op: proto.OpSetACL, Path: n.Path, ACL: n.old.ACL.Entries(), Version: n.live.aclVersion}
}

func (n *Node) noteSetACL() {
	n.live.aclVersion++
	if n.aclDiffers = false; !n.dataDiffers {
		n.State = Overwritten
	}
}

func (n *Node) setData() proto.Request {
	return proto.Request{Op: proto.OpSetData, Path: n.Path, Data: n.old.Data, Version: n.live.version}
}

func (n *Node) noteSetData() {
	n.live.version++
	if n.dataDiffers = false; !n.aclDiffers {
		n.State = Overwritten
	}
}

func (n *Node) create() proto.Request {
	req := proto.Request{Op: proto.OpCreate, Path: n.Path, Data: n.old.Data, ACL: n.old.ACL.Entries()}
	req.Mode, req.TTLMs = n.old.Mode()
	switch req.Mode {
	case proto.Container:
		req.Op = proto.OpCreateContainer
	case proto.TTL:
		req.Op = proto.OpCreateTTL
	}
	return req
}
