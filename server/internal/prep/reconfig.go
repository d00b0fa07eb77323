package prep

import (
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

type reconfigurer struct {
	term ensemble.Term // Nil on a standalone server, as is cfg.
	cfg  *ensemble.Config
}

// AllowReconfig lets clients change term's members.
func (p *Prep) AllowReconfig(term ensemble.Term, cfg *ensemble.Config) {
	p.reconfig = &reconfigurer{term, cfg}
}

func (p *Prep) checkReconfig(from Origin, req *proto.Reconfig, c *txn.Change) proto.Code {
	switch {
	case p.reconfig == nil:
		return proto.ReconfigDisabled
	case !from.Local && !p.outstanding.IsOpen(from.Session):
		return proto.SessionExpired
	case p.reconfig.term == nil:
		return proto.Unimplemented
	}
	active, isChanging := p.reconfig.term.Membership()
	switch {
	case isChanging:
		return proto.ReconfigInProgress
	case req.FromVersion != -1 && req.FromVersion != active.Version:
		return proto.BadVersion
	}
	next, err := ensemble.Reconfigure(p.reconfig.cfg, active.Members, req.Joining, req.Leaving, req.Members)
	switch {
	case err != nil: // The protocol has no room to tell the client why.
		p.log.Warn("refused a reconfig", "session", zxid.Hex(from.Session), "reason", err)
		return proto.BadArguments
	case len(next.Voters()) == 0 || len(next.Voters()) == 1 && !p.reconfig.cfg.AllowsOneVoter:
		p.log.Warn("refused a reconfig that leaves too few participants; with standaloneEnabled=false, one is enough",
			"session", zxid.Hex(from.Session))
		return proto.BadArguments
	case !p.reconfig.term.HasQuorum(next):
		return proto.NewConfigNoQuorum
	}
	if _, code := p.lookUp(from, tree.ConfigPath, acl.Write); code != proto.OK {
		return code
	}
	proposed := ensemble.Membership{Members: next, Version: p.zxid}
	c.Path, c.Data, c.Version = tree.ConfigPath, []byte(proposed.Text()), -1
	return proto.OK
}
