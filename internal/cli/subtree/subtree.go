// Package subtree copies part of an old tree into a live one, as an ordinary client.
// Its [Packer], which groups creates and raises sequence counters, also serves imports.
//
// Invariants: it deletes nothing, and lowers no sequence counter. It changes an
// existing znode's data and ACL only on request, and only as it saw them. Data is
// never under another ACL than its own. Each run starts from what is live, so
// running again resumes.
package subtree

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// State is how a znode of the old tree compares with the live one, or what became of it.
type State int

// The states of a [Node].
const (
	Missing     State = iota
	Same              // It is equal, or is an ancestor that exists.
	Different         // Its data or its ACL differs.
	Unreadable        // These credentials cannot read it.
	Taken             // An ephemeral has its path now.
	Created           // This run created it.
	Overwritten       // This run reset it.
	Refused           // The server would not take a write.
)

// Node is a znode to put back.
type Node struct {
	Path  string
	State State
	// Refusal is the server's answer, in the state Refused.
	Refusal proto.Code

	old                     *tree.Node
	isAncestor              bool
	dataDiffers, aclDiffers bool
	becomesPublic           bool // Its old ACL lets anyone read, and its live one does not.
	lacksData               bool // It is created empty.
	live                    versions
	counter                 int32 // The live sequence counter.
	wantedCounter           int32 // The old one, if it may have given a name.
	isCounterHidden         bool
}

// versions are the counts of changes to a znode, which no client can set.
type versions struct{ version, aclVersion int32 }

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
	// Steps is [Packer.Steps], as [Copy.Compare] found it.
	Steps int

	ancestors int
}

// Progress is told how many znodes a stage of the work has done, and has in all.
type Progress func(stage string, done, total int)

func (p Progress) counting(stage string, total int, handle func(*Node, client.Reply)) func(*Node, client.Reply) {
	done := 0
	return func(n *Node, reply client.Reply) {
		handle(n, reply)
		done++
		p(stage, done, total)
	}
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
	c.addAncestors(old, root)
	c.ancestors = len(c.Nodes)
	c.add(old, root, old.Get(root))
	for i, n := range c.Nodes[:c.ancestors] {
		var children ChildNames
		if i+1 < len(c.Nodes) {
			children.Add(c.Nodes[i+1].Path)
		}
		n.wantedCounter = children.Needed(n.old.CVersion)
	}
	return c, nil
}

func (c *Copy) addAncestors(old *tree.Tree, of string) {
	if above := path.Dir(of); of != "/" {
		c.addAncestors(old, above)
		c.Nodes = append(c.Nodes, &Node{Path: above, old: old.Get(above), isAncestor: true})
	}
}

// add reports whether the znode is one to put back.
func (c *Copy) add(old *tree.Tree, at string, node *tree.Node) bool {
	switch {
	case at == tree.SystemPath:
		return false
	case node.IsEphemeral():
		c.Ephemerals = append(c.Ephemerals, Ephemeral{at, node.Owner})
		return false
	}
	n := &Node{Path: at, old: node}
	c.Nodes = append(c.Nodes, n)
	var names ChildNames
	if node.Children > 0 {
		children := make([]*tree.Child, 0, node.Children)
		for child := range old.BrowseChildren(at) {
			children = append(children, &child)
		}
		slices.SortFunc(children, func(a, b *tree.Child) int { return bytes.Compare(a.Name, b.Name) })
		for _, child := range children {
			if below := strings.TrimSuffix(at, "/") + "/" + string(child.Name); c.add(old, below, &child.Node) {
				names.Add(below)
			}
		}
	}
	n.wantedCounter = names.Needed(node.CVersion)
	return true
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

// isToBeRaised reports whether a node's sequence counter is the copy's concern.
// An ancestor's is only if the copy may give it a child.
func (c *Copy) isToBeRaised(i int) bool {
	if n := c.Nodes[i]; !n.isAncestor || i == len(c.Nodes)-1 {
		return n.State != Taken
	}
	child := c.Nodes[i+1]
	return !child.isAncestor || child.State == Missing || child.State == Created
}

// HiddenCounters returns the nodes whose sequence counters cannot be read, and so are not raised.
func (c *Copy) HiddenCounters() (nodes []*Node) {
	for i, n := range c.Nodes {
		if n.isCounterHidden && n.old.CVersion > 0 && c.isToBeRaised(i) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Losses names each version of a restored node that is not what it was.
func (n *Node) Losses() (losses []string) {
	note := func(name string, was, is int32) {
		if was != is {
			losses = append(losses, fmt.Sprintf("%s was %d, is %d", name, was, is))
		}
	}
	note("version", n.old.Version, n.live.version)
	note("ACL version", n.old.AVersion, n.live.aclVersion)
	return losses
}
