package port

import (
	"math"
	"sync"
)

// xidGrowth is how much longer a frame is with a 64-bit xid.
const xidGrowth = 4

// narrow returns the xid that the chain and the log know a request by. It depends on the client's alone, so
// that a session which moves to another connection repeats none. It is a special one only if the client's is.
func narrow(xid int64) int32 {
	if xid == int64(int32(xid)) {
		return int32(xid)
	}
	return int32(xid & math.MaxInt32)
}

// xidQueue holds the 64-bit xids of unanswered requests. Replies come in the same order.
type xidQueue struct {
	mu   sync.Mutex
	xids []int64
}

func (q *xidQueue) push(xid int64) {
	if narrow(xid) < 0 { // Events and replies to pings have such xids too, and come out of turn.
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.xids = append(q.xids, xid)
}

// widen returns the xid of the next frame to go out, as the client knows it.
func (q *xidQueue) widen(xid int32) int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.xids) == 0 || narrow(q.xids[0]) != xid {
		return int64(xid)
	}
	wide := q.xids[0]
	if q.xids = q.xids[1:]; len(q.xids) == 0 { // An idle connection keeps nothing of a long queue.
		q.xids = nil
	}
	return wide
}
