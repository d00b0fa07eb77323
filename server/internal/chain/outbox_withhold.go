package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Withhold keeps what is queued, now or later, from going out until release closes.
// It must close after that of any earlier call. A nil one withholds nothing.
func (o *Outbox) Withhold(release <-chan struct{}) {
	if release != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.release = release
	}
}

// withholdUntil is Withhold for a second cause, which nil ends.
func (o *Outbox) withholdUntil(resumed <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.resumed = resumed
}

// IsWithholding reports whether [Outbox.Flush] may wait for a release.
func (o *Outbox) IsWithholding() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.release != nil
}

// SendAhead queues the reply to a ping, ahead of any frames that are withheld.
func (o *Outbox) SendAhead(h proto.ReplyHeader) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.release == nil {
		o.appendFrame(h, nil)
		return
	}
	o.pings = h.AppendFrame(o.pings, 0)
	o.frames++
	o.count(h, frameOverhead)
	o.news.Send()
}

// awaitRelease answers pings meanwhile. It reports false if the connection is to close first.
func (o *Outbox) awaitRelease(release <-chan struct{}) bool {
	var lingerOver <-chan time.Time
	for released := false; ; {
		o.mu.Lock()
		pings, hangingUp := o.pings, o.hangingUp
		if o.pings = nil; released && o.release == release {
			o.release = nil
		}
		o.mu.Unlock()
		if len(pings) > 0 {
			if _, err := o.conn.Write(pings); err != nil {
				return false
			}
		}
		if released {
			return true
		}
		if hangingUp && lingerOver == nil {
			lingerOver = time.After(lingerTime)
		}
		select {
		case <-release:
			released = true
		case <-o.news:
		case <-lingerOver:
			return false
		case <-o.closed:
			return false
		}
	}
}
