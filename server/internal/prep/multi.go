package prep

import (
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// multi stages all of the requests, or none.
func (p *Prep) multi(x *txn.Txn, from Origin, requests []proto.Request) {
	for i := range requests {
		if !normalise(&requests[i]) {
			x.Change = txn.Failure(proto.MarshallingError)
			return
		}
	}
	defer from.Who.RememberVerdicts()()
	x.Type, x.Parts = proto.OpMulti, make([]txn.Change, 0, len(requests))
	var aclBytes int
	removable := p.maxFrame
	for i := range requests {
		p.tree.Prefetch(i, len(requests), func(i int) string { return requests[i].Path })
		switch req := &requests[i]; {
		case req.Op == proto.OpRemoveRecursive:
			p.removeRecursive(x, from, req, &removable)
		case req.Op.IsExtension():
			x.Parts = append(x.Parts, p.judgeExtension(&x.Header, from, req))
		case from.Who.BypassesACLs():
			x.Parts = append(x.Parts, p.judge(&x.Header, from, req, proto.RaisedCounter(requests[i:])))
		default:
			x.Parts = append(x.Parts, p.judge(&x.Header, from, req, 0))
		}
		last := &x.Parts[len(x.Parts)-1]
		if last.Type.IsCreate() {
			// Each part can expand to a whole record, so do not wait for the last.
			if aclBytes += last.ACL.Size(); aclBytes > p.maxRecord {
				p.refuseOversized(x)
				return
			}
		}
		switch last.Type {
		case proto.OpCreate2:
			last.Type = proto.OpCreate // Apache 3.8 abandons a multi at a create2.
		case proto.OpError:
			p.outstanding.Rollback()
			x.Parts = withoutRemovals(x, requests[:i+1])
			for range requests[i+1:] {
				x.Parts = append(x.Parts, txn.Failure(proto.RuntimeInconsistency))
			}
			return
		}
	}
}

// normalise gives a create inside a multi the opcode that its mode implies:
// there the mode decides, while outside the opcode does. It reports whether
// Apache could decode the part. A second call, for a write that is proposed again, must find the same.
func normalise(part *proto.Request) bool {
	switch {
	case !part.Op.IsCreate() || part.Op.IsExtension():
	case part.Op != proto.OpCreateTTL && (!part.Mode.IsValid() || part.Mode.IsTTL()):
		return false
	case part.Mode == proto.Container:
		part.Op = proto.OpCreateContainer
	case part.Op == proto.OpCreateTTL && part.Mode.IsValid() && !part.Mode.IsTTL():
		part.Op = proto.OpCreate
	}
	return true
}
