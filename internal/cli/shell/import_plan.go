package shell

import (
	"context"
	"math"
	"path"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/cli/subtree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

type importOptions struct{ overwrite, noACL, noCounters bool }

// planImport returns the writes: the ACLs that must protect new data, the creates,
// the data, and last the ACLs that would have shut the import out.
func (s *Shell) planImport(ctx context.Context, znodes []subtree.Target, options importOptions) (writes []proto.Request, _ error) {
	if options.noCounters {
		for i := range znodes {
			znodes[i].Want = 0
		}
	} else {
		znodes = subtree.WithoutNeedlessCounters(withCountersFromNames(znodes))
	}
	checks, isParent := make([]proto.Request, len(znodes)), map[string]bool{}
	for i, n := range znodes {
		checks[i] = proto.Request{Op: proto.OpGetACL, Path: n.Path}
		isParent[path.Dir(n.Path)] = true
	}
	found, err := s.doAll(ctx, checks)
	if err != nil {
		return nil, err
	}
	hasLogin := sync.OnceValue(func() bool { return s.hasLogin(ctx) })
	var sets, last []proto.Request
	for i := range znodes {
		n, live := &znodes[i], found[i]
		var needed int32
		if n.Want > 0 {
			needed = acl.Create | acl.Delete
		} else if isParent[n.Path] {
			needed = acl.Create
		}
		switch {
		case live.Code == proto.NoNode && n.Create != nil:
			if temporary := temporaryACL(n.Create.ACL, needed, hasLogin); temporary != nil {
				last, n.Create.ACL = append(last, withOp(proto.OpSetACL, n.Create)), temporary
			}
			continue
		case live.Code != proto.OK:
			return nil, refusal(checks[i], live.Code)
		case n.Create == nil: // It is the root's parent.
		case options.overwrite:
			sets = append(sets, withOp(proto.OpSetData, n.Create))
			setACL := withOp(proto.OpSetACL, n.Create)
			if options.noACL || slices.Equal(live.ACL, setACL.ACL) {
				break
			}
			switch temporary := temporaryACL(setACL.ACL, needed|acl.Write, hasLogin); {
			case acl.IsPublic(setACL.ACL): // It protects nothing, and would show the data that is there now.
				last = append(last, setACL)
			case temporary == nil:
				writes = append(writes, setACL)
			default:
				last, setACL.ACL = append(last, setACL), temporary
				writes = append(writes, setACL)
			}
		case n.Path != s.serverPath("/"): // That the top exists is no conflict.
			return nil, failf(statusConflict, "%s exists; name another path, or give --overwrite", base.PrintableName(n.Path))
		}
		n.Create, n.Have = nil, live.Stat.SequenceCounter()
	}
	do := func(req proto.Request) (client.Reply, error) { return s.do(ctx, req) }
	plan, err := subtree.Packer{Do: do, MaxRequest: s.MaxRequest}.Pack(znodes)
	for _, write := range plan.Writes {
		writes = append(writes, write.Request)
	}
	for _, i := range plan.Empty {
		sets = append(sets, withOp(proto.OpSetData, znodes[i].Create))
	}
	return slices.Concat(writes, sets, last), err
}

func withOp(op proto.Op, create *proto.Request) proto.Request {
	req := *create
	req.Op = op
	return req
}

// withCountersFromNames gives a parent whose counter the file lacks one above its
// children's numbers. If the root has a number, its own parent is put in front.
func withCountersFromNames(znodes []subtree.Target) []subtree.Target {
	next := map[string]int32{}
	for _, n := range znodes {
		if number, ok := subtree.SequenceNumber(n.Path); ok {
			next[path.Dir(n.Path)] = max(next[path.Dir(n.Path)], number+1)
		}
	}
	if len(znodes) > 0 && znodes[0].Path != "/" && next[path.Dir(znodes[0].Path)] > 0 {
		znodes = slices.Insert(znodes, 0, subtree.Target{Path: path.Dir(znodes[0].Path)})
	}
	for i, n := range znodes {
		if n.Want == 0 {
			znodes[i].Want = next[n.Path]
		}
	}
	return znodes
}

// hasLogin reports whether an ACL can name this session. It asks with a write that
// must fail, since servers judge its ACL before they look for its znode.
func (s *Shell) hasLogin(ctx context.Context) bool {
	reply, _ := s.do(ctx, proto.Request{Op: proto.OpSetACL, Path: "/paddock-login-probe", ACL: []acl.Entry{ownEntry(acl.All)}, Version: math.MinInt32})
	return reply.Code == proto.NoNode
}

func ownEntry(perms int32) acl.Entry { return acl.Entry{Perms: perms, Scheme: "auth"} }

// temporaryACL returns nil if entries grant the needed permissions to somebody. Otherwise it
// returns entries that, for now, grant them to this session or, if it has no login,
// to those whom they name.
func temporaryACL(entries []acl.Entry, needed int32, hasLogin func() bool) []acl.Entry {
	var granted int32
	temporary := slices.Clone(entries)
	for i := range temporary {
		granted |= temporary[i].Perms
		temporary[i].Perms |= needed | acl.Admin
	}
	switch {
	case granted&needed == needed:
		return nil
	case hasLogin():
		return append(slices.Clone(entries), ownEntry(needed|acl.Admin))
	}
	return temporary
}
