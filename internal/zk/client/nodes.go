package client

import (
	"fmt"
	"path"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Node is what a client can read of one znode.
type Node struct {
	Data []byte
	Stat proto.Stat
	ACL  []acl.Entry
}

// Walk returns root and every znode below it, by path. It fails if one of them
// is unreadable or vanishes meanwhile.
func (c *Conn) Walk(root string) (map[string]Node, error) {
	const batchSize = 128
	nodes := map[string]Node{}
	for queue := []string{root}; len(queue) > 0; {
		batch := queue[:min(len(queue), batchSize)]
		queue = queue[len(batch):]
		var reqs []proto.Request
		for _, p := range batch {
			for _, op := range nodeReads {
				reqs = append(reqs, proto.Request{Op: op, Path: p})
			}
		}
		replies, err := c.DoAll(reqs)
		if err != nil {
			return nil, err
		}
		for i, p := range batch {
			node, children, err := nodeOf(replies[i*len(nodeReads):][:len(nodeReads)])
			if err != nil {
				return nil, fmt.Errorf("read %s: %w", p, err)
			}
			nodes[p] = node
			for _, name := range children {
				queue = append(queue, path.Join(p, name))
			}
		}
	}
	return nodes, nil
}

var nodeReads = [...]proto.Op{proto.OpGetData, proto.OpGetACL, proto.OpGetChildren}

func nodeOf(replies []Reply) (node Node, children []string, err error) {
	for _, reply := range replies {
		if reply.Code != proto.OK {
			return Node{}, nil, fmt.Errorf("the server answered %v", reply.Code)
		}
	}
	return Node{replies[0].Data, replies[0].Stat, replies[1].ACL}, replies[2].Children, nil
}
