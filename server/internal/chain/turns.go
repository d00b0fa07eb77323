package chain

import (
	"runtime"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/fair"
)

// Heavy reads take turns on the processors. Left to Go's scheduler, a few connections that never
// run dry would keep it from polling the network, and a light request would wait 10 ms to be read.

// maxTurn ends a turn whose holder is blocked, as on a client that does not read.
const maxTurn = 2 * time.Millisecond

// newTurns leaves one processor to the light requests.
func newTurns() *fair.Queue {
	turns := max(runtime.GOMAXPROCS(0)-1, 1)
	return fair.NewQueue(func(used, _ int) bool { return used < turns })
}

// takeTurn reports false if the connection closes first.
func (c *Client) takeTurn(units int) bool {
	if !c.chain.turns.Take(&c.turnsAccount, 1, units, c.pause) {
		return false
	}
	c.hasTurn.Store(true)
	c.turnEnd.arm(maxTurn) // It does no harm if that ends a later turn early.
	return true
}

func (c *Client) endTurn() {
	if c.hasTurn.CompareAndSwap(true, false) {
		c.chain.turns.Add(-1)
	}
}

// pacer has work that is done outside the locks take turns too. The nil pacer never waits.
type pacer struct {
	turns   *fair.Queue
	account fair.Account
	spent   int // In this turn, as bytes. A [cost] takes longer to add up than a name does to read.
}

func (p *pacer) takeTurn() {
	p.turns.Take(&p.account, 1, sliceUnits, func(granted <-chan struct{}) bool { <-granted; return true })
	p.account.Charge(sliceUnits)
}

// step counts a name or a part of this size.
func (p *pacer) step(size int) {
	if p == nil {
		return
	}
	if p.spent += size + bytesPerUnit/namesPerUnit; p.spent > sliceUnits*bytesPerUnit {
		p.nextTurn()
	}
}

func (p *pacer) nextTurn() {
	p.spent = 0
	p.turns.Add(-1)
	p.takeTurn()
}

// encoder appends a reply's body, which counts only if the code is OK.
type encoder func(b []byte, p *pacer) ([]byte, proto.Code)

// encodeLater runs encode, which must need no lock, on a goroutine of its own. It first waits for after, unless that is nil.
func (c *Client) encodeLater(cost cost, after *sharedBody, encode func(into *sharedBody, p *pacer)) *sharedBody {
	c.meter.Spend(time.Duration(cost.units()) * time.Microsecond)
	body := &sharedBody{done: make(chan struct{}), size: cost.bytes}
	go func() {
		if !after.isEncoded() {
			<-after.done
		}
		p := &pacer{turns: c.chain.turns}
		p.takeTurn()
		defer p.turns.Add(-1)
		encode(body, p)
		close(body.done)
	}()
	return body
}
