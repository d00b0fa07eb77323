package chain

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// answerWrite replies to a write from its committed transaction. It needs the write lock.
func (c *Client) answerWrite(write *request, x *txn.Txn, stats []proto.Stat) {
	b := c.body[:0]
	switch x.Type {
	case proto.OpError, proto.OpCloseSession:
	case proto.OpMulti:
		failed := x.Failed()
		b = slices.Grow(b, len(x.Parts)*(multiHeaderSize+proto.StatSize))
		for i := range x.Parts {
			if failed {
				b = proto.AppendMultiError(b, x.Parts[i].Code)
				continue
			}
			op := write.Parts[i].Op
			if op == proto.OpCreateContainer || op == proto.OpCreateTTL {
				op = proto.OpCreate2
			}
			b = appendResult(proto.MultiHeader{Op: op}.Append(b), op, &x.Parts[i], &stats[i])
		}
		b = proto.MultiEnd.Append(b)
	default:
		b = appendResult(b, write.Op, &x.Change, &stats[0])
	}
	c.count(write, len(b))
	c.send(proto.ReplyHeader{Xid: write.Xid, Zxid: x.Zxid, Code: x.Code}, b)
}

func appendResult(b []byte, op proto.Op, change *txn.Change, stat *proto.Stat) []byte {
	if op.IsCreate() {
		b = jute.AppendText(b, change.Path)
	} else if op == proto.OpReconfig {
		b = jute.AppendBuffer(b, change.Data)
	}
	switch op {
	case proto.OpCreate, proto.OpDelete, proto.OpDeleteContainer, proto.OpCheck:
		return b
	}
	return stat.Append(b)
}
