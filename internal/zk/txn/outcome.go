package txn

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// An extension of Keeper's becomes a multi, or parts of one. Where it has nothing to do, that is a
// check, which no server runs again. A recursive remove is its deletes, and a check that marks their end.

// Span is the parts of a multi that one operation has become. The last tells its result.
type Span struct{ First, Last int }

// Spans yields each operation of req, which has become the multi t. It stops if t's parts run out.
func (t *Txn) Spans(req *proto.Request) iter.Seq2[*proto.Request, Span] {
	return func(yield func(*proto.Request, Span) bool) {
		for i, first := 0, 0; i < operations(req); i++ {
			op, last := req, first
			if req.Op == proto.OpMulti {
				op = &req.Parts[i]
			}
			for op.Op == proto.OpRemoveRecursive && last < len(t.Parts) && t.Parts[last].Type == proto.OpDelete {
				last++
			}
			if last == len(t.Parts) || !yield(op, Span{first, last}) {
				return
			}
			first = last + 1
		}
	}
}

// CouldAnswer reports whether t has the shape of an outcome of req.
func (t *Txn) CouldAnswer(req *proto.Request) bool {
	if t.Type != proto.OpMulti || req.Op != proto.OpMulti && !req.Op.IsExtension() {
		return t.Type == proto.OpError || t.Type == req.Op
	}
	var answered, parts int
	for _, span := range t.Spans(req) {
		answered, parts = answered+1, span.Last+1
	}
	return answered == operations(req) && parts == len(t.Parts)
}

func operations(req *proto.Request) int {
	if req.Op == proto.OpMulti {
		return len(req.Parts)
	}
	return 1
}
