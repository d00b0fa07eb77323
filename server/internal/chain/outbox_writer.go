package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

const (
	// lingerTime bounds the last write to a client that may not be reading.
	lingerTime = time.Second
	// writerIdleTime is how long a writer stays. Its stack is a quarter of a connection's memory, and most are idle.
	writerIdleTime = time.Second
)

// writer is the goroutine that flushes for those who must not wait on the network. Its state needs the outbox's lock.
type writer struct {
	spawn            func(func()) // Nil until Start.
	isDue, isRunning bool
	signal           base.Signal // It ends a writer that has nothing due.
	retirement       *lazyTimer
}

// Start lets the outbox write by itself, on goroutines that spawn starts.
func (o *Outbox) Start(spawn func(func())) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.spawn = spawn
	o.wakeIfDue()
}

// Wake has the writer flush.
func (o *Outbox) Wake() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.isDue = true
	o.wakeIfDue()
}

// HangUp has the writer flush and then close the connection.
func (o *Outbox) HangUp() {
	o.mu.Lock()
	o.hangingUp = true
	o.mu.Unlock()
	// This fails only if the connection is closed already.
	_ = o.conn.SetWriteDeadline(time.Now().Add(lingerTime))
	o.news.Send()
	o.Wake()
}

func (o *Outbox) wakeIfDue() {
	if !o.isDue || o.isClosed || o.spawn == nil {
		return
	}
	if o.signal.Send(); !o.isRunning {
		o.isRunning = true
		o.spawn(o.writeUntilIdle)
	}
}

func (o *Outbox) writeUntilIdle() {
	for range o.signal {
		o.mu.Lock()
		isDue, isLast, farewell := o.isDue && !o.isClosed, o.hangingUp, o.farewell
		o.isDue, o.isRunning = false, isDue
		o.mu.Unlock()
		if !isDue {
			return
		}
		if o.Flush(); isLast {
			if farewell != nil {
				farewell()
			}
			o.Close()
		}
		o.retirement.arm(writerIdleTime)
	}
}
