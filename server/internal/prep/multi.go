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
	x.Type, x.Parts = proto.OpMulti, make([]txn.Change, len(requests))
	var aclBytes int
	for i := range requests {
		p.tree.Prefetch(i, len(requests), func(i int) string { return requests[i].Path })
		var raiseTo int32
		if from.Who.BypassesACLs() {
			raiseTo = proto.RaisedCounter(requests[i:])
		}
		x.Parts[i] = p.judge(&x.Header, from, &requests[i], raiseTo)
		if x.Parts[i].Type.IsCreate() {
			// Each part can expand to a whole record, so do not wait for the last.
			if aclBytes += x.Parts[i].ACL.Size(); aclBytes > p.maxRecord {
				p.refuseOversized(x)
				return
			}
		}
		switch x.Parts[i].Type {
		case proto.OpCreate2:
			x.Parts[i].Type = proto.OpCreate // Apache 3.8 abandons a multi at a create2.
		case proto.OpError:
			p.outstanding.Rollback()
			for later := i + 1; later < len(requests); later++ {
				x.Parts[later] = txn.Failure(proto.RuntimeInconsistency)
			}
			return
		}
	}
}

// normalise gives a create inside a multi the opcode that its mode implies:
// there the mode decides, while outside the opcode does. It reports whether
// Apache could decode the part.
func normalise(part *proto.Request) bool {
	switch {
	case !part.Op.IsCreate():
	case part.Op != proto.OpCreateTTL && (!part.Mode.IsValid() || part.Mode.IsTTL()):
		return false
	case part.Mode == proto.Container:
		part.Op = proto.OpCreateContainer
	case part.Op == proto.OpCreateTTL && !part.Mode.IsTTL():
		part.Op = proto.OpCreate
	}
	return true
}
