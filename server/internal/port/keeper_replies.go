package port

import (
	"encoding/binary"
	"net"
	"sync"

	"github.com/paddock-zk/paddock/internal/zk/chblock"
)

// replyPiece is how much of a reply is converted at a time, and about how much is written at a time.
const replyPiece = 32 << 10

// replyWriter is a connection that takes plain frames, cut anywhere, and sends them in one of Keeper's framings.
//
// Invariant: no block holds parts of two frames. ClickHouse polls its socket before it reads
// a frame, and would not notice one that it had already taken in with the last block.
type replyWriter struct {
	net.Conn
	compresses bool
	xids       *xidQueue // Nil with 32-bit xids.

	head     [lengthSize + 4]byte // A frame's length and xid.
	headSize int                  // How much of that has come.
	left     int                  // What is yet to come of the frame after that.
}

type replyBuffers struct{ piece, wire []byte }

// replyBufferPool is shared, so that an idle connection holds none.
var replyBufferPool = sync.Pool{New: func() any { return new(replyBuffers) }}

func (w *replyWriter) Write(frames []byte) (int, error) {
	b := replyBufferPool.Get().(*replyBuffers)
	defer replyBufferPool.Put(b)
	b.wire = b.wire[:0]
	for rest := frames; len(rest) > 0; {
		if !w.compresses {
			b.wire, rest = w.appendPiece(b.wire, rest)
		} else if b.piece, rest = w.appendPiece(b.piece[:0], rest); len(b.piece) > 0 {
			b.wire = chblock.Append(b.wire, b.piece)
		}
		if len(b.wire) >= replyPiece || len(rest) == 0 {
			if _, err := w.Conn.Write(b.wire); err != nil {
				return 0, err
			}
			b.wire = b.wire[:0]
		}
	}
	return len(frames), nil
}

// appendPiece moves the front of frames to b, up to the end of a frame at most.
func (w *replyWriter) appendPiece(b, frames []byte) (appended, rest []byte) {
	if w.left == 0 {
		n := copy(w.head[w.headSize:], frames)
		if frames, w.headSize = frames[n:], (w.headSize+n)%len(w.head); w.headSize > 0 {
			return b, frames
		}
		size, xid := binary.BigEndian.Uint32(w.head[:]), binary.BigEndian.Uint32(w.head[lengthSize:])
		if w.left = int(size) - 4; w.xids == nil {
			b = append(b, w.head[:]...)
		} else {
			b = binary.BigEndian.AppendUint32(b, size+xidGrowth)
			b = binary.BigEndian.AppendUint64(b, uint64(w.xids.widen(int32(xid))))
		}
	}
	n := min(w.left, len(frames), replyPiece)
	w.left -= n
	return append(b, frames[:n]...), frames[n:]
}
