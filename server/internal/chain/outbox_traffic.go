package chain

import "cmp"

// Traffic measures frames, in bytes. A size of 0 means that there was no reply.
type Traffic struct {
	EventBytes, ReplyBytes                 int
	LastReply, SmallestReply, LargestReply int
}

// Add adds what came later.
func (t *Traffic) Add(later Traffic) {
	t.EventBytes += later.EventBytes
	if later.ReplyBytes > 0 {
		t.ReplyBytes += later.ReplyBytes
		t.LastReply = later.LastReply
		t.SmallestReply = min(cmp.Or(t.SmallestReply, later.SmallestReply), later.SmallestReply)
		t.LargestReply = max(t.LargestReply, later.LargestReply)
	}
}

// TakeTraffic returns what has been queued since the last call.
func (o *Outbox) TakeTraffic() Traffic {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken := o.traffic
	o.traffic = Traffic{}
	return taken
}
