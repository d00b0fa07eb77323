package prep

import (
	"cmp"
	"fmt"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// judge checks one operation, and stages it if it passes. A create raises its
// parent's sequence counter to raiseTo, if that is higher than it would be.
func (p *Prep) judge(h *txn.Header, from Origin, req *proto.Request, raiseTo int32) txn.Change {
	change := txn.Change{Type: req.Op, Path: req.Path, Data: req.Data, ParentCVersion: raiseTo}
	code := p.check(from, req, &change)
	if code == proto.OK && req.Op != proto.OpCheck && isReserved(change.Path, from.Who) {
		code = proto.NoAuth
	}
	if code != proto.OK {
		return txn.Failure(code)
	}
	p.outstanding.Stage(h, &change)
	return change
}

func (p *Prep) check(from Origin, req *proto.Request, c *txn.Change) proto.Code {
	switch {
	case req.Op == proto.OpReconfig:
		return p.checkReconfig(from, req.Reconfig, c)
	case req.Op.IsCreate():
		return p.checkCreate(from, req, c)
	case !from.Local && !p.outstanding.IsOpen(from.Session):
		return proto.SessionExpired
	case req.Op == proto.OpDelete:
		return p.checkDelete(from, req)
	case req.Op == proto.OpDeleteContainer:
		return p.checkDeleteContainer(from, req)
	case !tree.IsValidPath(req.Path):
		return proto.BadArguments
	case req.Op == proto.OpSetACL:
		return p.checkSetACL(from, req, c)
	case req.Op == proto.OpSetData:
		return p.checkSetData(from, req, c)
	}
	// What is left is a multi's check.
	n, code := p.lookUp(from, req.Path, acl.Read)
	c.Version = nextVersion(n.Version)
	return cmp.Or(code, checkVersion(n.Version, req.Version))
}

func (p *Prep) lookUp(from Origin, path string, perm int32) (tree.Node, proto.Code) {
	n, exists := p.outstanding.Get(path)
	switch {
	case !exists:
		return n, proto.NoNode
	case !from.Who.May(n.ACL, perm):
		return n, proto.NoAuth
	}
	return n, proto.OK
}

func checkVersion(have, want int32) proto.Code {
	if want != proto.AnyVersion && want != have {
		return proto.BadVersion
	}
	return proto.OK
}

// nextVersion wraps round, and skips the one number that a client could not use
// to make a write conditional. A transaction holds the result, so Apache follows.
func nextVersion(version int32) int32 {
	if version+1 == proto.AnyVersion {
		return 0
	}
	return version + 1
}

func (p *Prep) checkMode(req *proto.Request) proto.Code {
	hasTTL := req.Op == proto.OpCreateTTL
	switch {
	case !req.Mode.IsValid():
		return proto.BadArguments
	case req.Mode.IsTTL() && !p.cfg.ExtendedTypes:
		return proto.Unimplemented
	case req.Mode.IsTTL() && (!hasTTL || req.TTLMs < 1 || req.TTLMs > tree.MaxTTLMs):
		return proto.BadArguments
	case !req.Mode.IsTTL() && hasTTL:
		// Apache lets a negative ttl through here, and then cannot apply it.
		return proto.BadArguments
	}
	return proto.OK
}

func (p *Prep) checkCreate(from Origin, req *proto.Request, c *txn.Change) proto.Code {
	if code := p.checkMode(req); code != proto.OK {
		return code
	}
	if (!from.Local || req.Mode.IsEphemeral()) && !p.outstanding.IsOpen(from.Session) {
		return proto.SessionExpired
	}
	if !hasParent(req.Path) {
		return proto.BadArguments
	}
	var valid bool
	if c.ACL, valid = from.Who.Resolve(req.ACL, p.maxRecord); !valid {
		return proto.InvalidACL
	}
	parent, code := p.lookUp(from, tree.Parent(req.Path), acl.Create)
	if code != proto.OK {
		return code
	}
	if req.Mode.IsSequential() {
		c.Path = fmt.Sprintf("%s%010d", req.Path, parent.CVersion)
	}
	if !tree.IsValidPath(c.Path) {
		return proto.BadArguments
	}
	if _, exists := p.outstanding.Get(c.Path); exists {
		return proto.NodeExists
	}
	if parent.IsEphemeral() {
		return proto.NoChildrenForEphemerals
	}
	c.Ephemeral, c.TTLMs = req.Mode.IsEphemeral(), req.TTLMs
	if c.ParentCVersion > 0 { // The next part deletes this child, so it takes up no quota.
		c.ParentCVersion = max(c.ParentCVersion, parent.NextCVersion())
		return proto.OK
	}
	c.ParentCVersion = parent.NextCVersion()
	return p.checkQuota(c.Path, tree.Usage{Count: 1, Bytes: int64(len(req.Data))})
}

func (p *Prep) checkDelete(from Origin, req *proto.Request) proto.Code {
	if !hasParent(req.Path) || isBuiltIn(req.Path) {
		return proto.BadArguments
	}
	if _, code := p.lookUp(from, tree.Parent(req.Path), acl.Delete); code != proto.OK {
		return code
	}
	n, exists := p.outstanding.Get(req.Path)
	switch {
	case !exists:
		return proto.NoNode
	case checkVersion(n.Version, req.Version) != proto.OK:
		return proto.BadVersion
	case n.Children > 0:
		return proto.NotEmpty
	}
	return proto.OK
}

// checkDeleteContainer guards an opcode meant for the server's own sweep.
// Apache takes it from any client, for any childless node, with no ACL check.
// Paddock departs on purpose, and asks for the permission that a delete needs.
func (p *Prep) checkDeleteContainer(from Origin, req *proto.Request) proto.Code {
	n, exists := p.outstanding.Get(req.Path)
	switch {
	case !hasParent(req.Path) || isBuiltIn(req.Path):
		return proto.BadArguments
	case !exists:
		return proto.NoNode
	case n.Children > 0:
		return proto.NotEmpty
	case n.IsEphemeral():
		return proto.BadVersion
	}
	_, code := p.lookUp(from, tree.Parent(req.Path), acl.Delete)
	return code
}

func (p *Prep) checkSetData(from Origin, req *proto.Request, c *txn.Change) proto.Code {
	n, code := p.lookUp(from, req.Path, acl.Write)
	if code != proto.OK {
		return code
	}
	c.Version = nextVersion(n.Version)
	growth := tree.Usage{Bytes: int64(len(req.Data) - len(n.Data))}
	return cmp.Or(p.checkQuota(req.Path, growth), checkVersion(n.Version, req.Version))
}

func (p *Prep) checkSetACL(from Origin, req *proto.Request, c *txn.Change) proto.Code {
	var valid bool
	if c.ACL, valid = from.Who.Resolve(req.ACL, p.maxRecord); !valid {
		return proto.InvalidACL
	}
	n, code := p.lookUp(from, req.Path, acl.Admin)
	c.Version = nextVersion(n.AVersion)
	return cmp.Or(code, checkVersion(n.AVersion, req.Version))
}
