package tree

import (
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// IdentityPath is the znode that ties a tree to a timeline in a bucket. Only
// the server writes it.
const IdentityPath = SystemPath + "/paddock"

// IdentityChange returns the change that stores data at [IdentityPath].
func (o *Outstanding) IdentityChange(data []byte) txn.Change {
	if n, ok := o.Get(IdentityPath); ok {
		return txn.Change{Type: proto.OpSetData, Path: IdentityPath, Data: data, Version: n.Version + 1}
	}
	parent, _ := o.Get(SystemPath)
	return txn.Change{
		Type: proto.OpCreate, Path: IdentityPath, Data: data,
		ACL: acl.New(acl.Anyone(acl.Read)), ParentCVersion: parent.NextCVersion(),
	}
}
