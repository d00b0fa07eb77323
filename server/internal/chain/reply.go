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
		b = appendResults(b, write, x, stats)
	default:
		b = appendResult(b, write.Op, &x.Change, &stats[0])
	}
	c.count(write, len(b))
	c.send(proto.ReplyHeader{Xid: write.Xid, Zxid: x.Zxid, Code: x.Code}, b)
	if write.last {
		c.out.HangUp()
	}
}

func appendResults(b []byte, write *request, x *txn.Txn, stats []proto.Stat) []byte {
	failed, isAlone := x.Failed(), write.Op != proto.OpMulti
	b = slices.Grow(b, len(write.Parts)*(multiHeaderSize+proto.StatSize))
	for req, span := range x.Spans(&write.Request) {
		last, op := &x.Parts[span.Last], req.Op
		if failed {
			b = proto.AppendMultiError(b, last.Code)
			continue
		}
		if op == proto.OpCreate || op == proto.OpCreateTTL || op == proto.OpCreateContainer {
			op = last.Type // The leader has gone by the flags.
		}
		if op == proto.OpCreateContainer || op == proto.OpCreateTTL {
			op = proto.OpCreate2
		}
		if !isAlone {
			b = proto.MultiHeader{Op: op}.Append(b)
		}
		b = appendResult(b, op, last, &stats[span.Last])
	}
	if isAlone {
		return b
	}
	return proto.MultiEnd.Append(b)
}

func appendResult(b []byte, op proto.Op, change *txn.Change, stat *proto.Stat) []byte {
	if op.IsCreate() {
		b = jute.AppendText(b, change.Path)
	} else if op == proto.OpReconfig {
		b = jute.AppendBuffer(b, change.Data)
	}
	switch op.Plain() {
	case proto.OpCreate, proto.OpDelete, proto.OpDeleteContainer, proto.OpCheck:
		return b
	}
	return stat.Append(b)
}
