package prep

import (
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// Keeper's extensions are judged as the plain operations that they are made of, and logged as those.

// nothing stands for an operation that has passed, and changes no znode.
func nothing(path string) txn.Change {
	return txn.Change{Type: proto.OpCheck, Path: path, Version: proto.AnyVersion}
}

// judgeExtension is [Prep.judge] for one that becomes a single change.
func (p *Prep) judgeExtension(h *txn.Header, from Origin, req *proto.Request) txn.Change {
	plain := *req
	switch plain.Op = req.Op.Plain(); plain.Op {
	case proto.OpCheck:
		plain.Version = proto.AnyVersion
		code := p.judge(h, from, &plain, 0).Code
		n, _ := p.outstanding.Get(req.Path)
		if code = req.Check(code, n.ClientStat()); code != proto.OK {
			return txn.Failure(code)
		}
	case proto.OpCreate:
		if req.Mode.IsSequential() || !normalise(&plain) {
			return txn.Failure(proto.BadArguments)
		}
		if change := p.judge(h, from, &plain, 0); change.Code != proto.NodeExists {
			return change
		}
	case proto.OpDelete:
		if change := p.judge(h, from, &plain, 0); change.Code != proto.NoNode && change.Code != proto.BadVersion && change.Code != proto.NotEmpty {
			return change
		}
	}
	return nothing(req.Path)
}

// removeRecursive adds the deletes of a subtree to x and then their end, or else one failure. Those of a
// whole transaction must fit in one request, as the client's own would have to. Room is what is left of that.
func (p *Prep) removeRecursive(x *txn.Txn, from Origin, req *proto.Request, room *int) {
	first, left := len(x.Parts), int64(req.Limit)
	var remove func(path string) proto.Code
	remove = func(path string) proto.Code {
		if left, *room = left-1, *room-proto.DeleteSize-len(path); left < 0 || *room < 0 {
			return proto.NotEmpty
		}
		if n, _ := p.outstanding.Get(path); n.Children > 0 {
			if !from.Who.May(n.ACL, acl.Read) { // The client could not have listed it.
				return proto.NoAuth
			}
			for child := range p.outstanding.ChildrenToDelete(path) {
				if code := remove(child); code != proto.OK {
					return code
				}
			}
		}
		x.Parts = append(x.Parts, p.judge(&x.Header, from, deleteOf(path), 0))
		return x.Parts[len(x.Parts)-1].Code
	}
	code := p.check(from, deleteOf(req.Path), new(txn.Change))
	if code == proto.OK || code == proto.NotEmpty {
		code = remove(req.Path)
	}
	if code == proto.OK || code == proto.NoNode {
		x.Parts = append(x.Parts, nothing(req.Path))
	} else {
		x.Parts = append(x.Parts[:first], txn.Failure(code))
	}
}

func deleteOf(path string) *proto.Request {
	return &proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion}
}

// withoutRemovals returns a part for each request of a multi that has failed. Its subtrees are
// still there, so their deletes could fill the log again and again.
func withoutRemovals(x *txn.Txn, requests []proto.Request) []txn.Change {
	parts := make([]txn.Change, 0, len(requests))
	for _, span := range x.Spans(&proto.Request{Op: proto.OpMulti, Parts: requests}) {
		parts = append(parts, x.Parts[span.Last])
	}
	return parts
}
