package subtree

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Apply creates what [Copy.Compare] found missing, raises sequence counters and,
// with overwrite, resets what it found different. A refusal is no error: it is a node's state.
func (c *Copy) Apply(s *Session, overwrite bool, progress Progress) error {
	write := func(nodes []*Node, request func(*Node) proto.Request, done func(*Node)) error {
		return s.each(nodes, request, progress.counting("Updated", len(nodes), func(n *Node, reply client.Reply) {
			if reply.Code == proto.OK {
				done(n)
			} else {
				n.State, n.Refusal = Refused, reply.Code
			}
		}))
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

func (c *Copy) createAndRaise(s *Session, singly bool, progress Progress) error {
	existing := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.State == Missing || n.old.CVersion == 0 })
	if err := s.each(existing, read(proto.OpExists), progress.counting("Read the counters of", len(existing), (*Node).noteCounter)); err != nil {
		return err
	}
	if _, err := c.countSteps(s, singly); err != nil {
		return err
	}
	_, err := c.pack(s, singly, func(req proto.Request, from, to int) error {
		return s.pipeline.Send(s.ctx, req, 0, func(reply client.Reply) error {
			progress("Restored", to, len(c.Nodes))
			code := reply.Outcome()
			for _, n := range c.Nodes[from:to] {
				n.noteCreate(code, singly)
			}
			return nil
		})
	})
	if err != nil {
		s.pipeline.Abandon()
		return err
	}
	return s.pipeline.Wait(s.ctx)
}

func (n *Node) noteCreate(code proto.Code, isFinal bool) {
	switch {
	case code == proto.OK && n.State == Missing:
		n.State = Created
	case code != proto.OK && isFinal && n.State != Refused:
		n.State, n.Refusal = Refused, code
	}
}

// countSteps packs without writing, and so fails first if the counters cannot all be raised.
func (c *Copy) countSteps(s *Session, singly bool) (int, error) {
	if !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.counter < n.wantedCounter }) {
		return 0, nil
	}
	return c.pack(s, singly, func(proto.Request, int, int) error { return nil })
}

func (c *Copy) pack(s *Session, singly bool, write func(req proto.Request, from, to int) error) (steps int, _ error) {
	packer := Packer{Do: s.Do, Write: write, MaxRequest: s.maxRequest, Singly: singly}
	var create proto.Request
	for i, n := range c.Nodes {
		target := Target{Path: n.Path, Have: n.counter}
		if n.State == Missing {
			create, target.Create = n.create(), &create
		}
		if c.isToBeRaised(i) && !n.isCounterHidden {
			target.Want = n.wantedCounter
		}
		lacksData, err := packer.Add(target)
		if err != nil {
			return 0, err
		}
		if target.Create != nil {
			n.lacksData = lacksData
		}
	}
	err := packer.Finish()
	return packer.Steps, err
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
