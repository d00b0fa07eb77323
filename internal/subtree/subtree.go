// Package subtree copies part of an old tree into a live one, as an ordinary client.
//
// Invariants: it deletes nothing. It changes an existing znode only on request,
// and only as it saw it. Data is never under another ACL than its own. Each run
// starts from what is live, so running again resumes.
package subtree

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/tree"
)

// State is how a znode of the old tree stands in the live one.
type State int

// States.
const (
	Missing     State = iota
	Same              // Or an ancestor that exists, whatever it holds.
	Different         // In its data or its ACL.
	Unreadable        // With these credentials.
	Taken             // By an ephemeral.
	Created           // By this run.
	Overwritten       // By this run.
	Refused           // The server would not take a write.
)

// Node is a znode to put back.
type Node struct {
	Path  string
	State State
	// Refusal is the server's answer, in the state Refused.
	Refusal proto.Code

	old                     *tree.Node
	parent                  *Node
	isAncestor              bool
	dataDiffers, aclDiffers bool
	live                    counters
}

// counters is what a client cannot set.
type counters struct{ version, aclVersion, sequence int32 }

// Ephemeral is a znode that is left out, since it went with a session.
type Ephemeral struct {
	Path  string
	Owner int64
}

// Copy is the work of putting one subtree back.
type Copy struct {
	// Nodes has the subtree's ancestors and then the subtree, parents first.
	Nodes      []*Node
	Ephemerals []Ephemeral
}

// CheckPath refuses a path whose znodes belong to the servers.
func CheckPath(root string) error {
	if strings.HasPrefix(root+"/", tree.SystemPath+"/") {
		return fmt.Errorf("%s belongs to the servers; restore another path, and set any quota again with 'paddock shell'", tree.SystemPath)
	}
	return nil
}

// New takes root and all below it from old, which must not change afterwards.
func New(old *tree.Tree, root string) (*Copy, error) {
	if old.Get(root) == nil {
		return nil, fmt.Errorf("%s did not exist", root)
	}
	c := &Copy{}
	c.add(old, root, c.addAncestors(old, root))
	return c, nil
}

func (c *Copy) addAncestors(old *tree.Tree, of string) (parent *Node) {
	if of == "/" {
		return nil
	}
	above := path.Dir(of)
	parent = &Node{Path: above, old: old.Get(above), parent: c.addAncestors(old, above), isAncestor: true}
	c.Nodes = append(c.Nodes, parent)
	return parent
}

func (c *Copy) add(old *tree.Tree, at string, parent *Node) {
	n := &Node{Path: at, old: old.Get(at), parent: parent}
	switch {
	case at == tree.SystemPath:
		return
	case n.old.IsEphemeral():
		c.Ephemerals = append(c.Ephemerals, Ephemeral{at, n.old.Owner})
		return
	}
	c.Nodes = append(c.Nodes, n)
	for _, name := range slices.SortedFunc(old.Children(at), bytes.Compare) {
		c.add(old, path.Join(at, string(name)), n)
	}
}

// In returns the nodes that are in any of states, but for ancestors that exist.
func (c *Copy) In(states ...State) (nodes []*Node) {
	for _, n := range c.Nodes {
		if slices.Contains(states, n.State) && !n.isUntouchedAncestor() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (n *Node) isUntouchedAncestor() bool { return n.isAncestor && n.State == Same }

// Differences names the parts of a Different node that differ.
func (n *Node) Differences() string {
	switch {
	case n.dataDiffers && n.aclDiffers:
		return "data and ACL"
	case n.aclDiffers:
		return "ACL"
	}
	return "data"
}

// LostSequence reports whether n can give a child a number that it gave before.
// A counter that has moved on is no loss.
func (n *Node) LostSequence() bool { return n.live.sequence < n.old.CVersion }

// Losses names each counter of a restored node that is not what it was.
func (n *Node) Losses() (losses []string) {
	note := func(lost bool, name string, was, is int32) {
		if lost {
			losses = append(losses, fmt.Sprintf("%s was %d, is %d", name, was, is))
		}
	}
	note(n.live.version != n.old.Version, "version", n.old.Version, n.live.version)
	note(n.live.aclVersion != n.old.AVersion, "ACL version", n.old.AVersion, n.live.aclVersion)
	note(n.LostSequence(), "sequence counter", n.old.CVersion, n.live.sequence)
	return losses
}
