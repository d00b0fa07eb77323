package link

import "github.com/paddock-zk/paddock/quorum/ensemble"

// Traffic describes what the link has carried.
func (l *Link) Traffic() ensemble.Traffic {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := ensemble.Traffic{Established: l.made, Sent: l.sent, Queued: l.unsent, QueuedBytes: l.queued}
	if l.conn != nil {
		t.Remote = l.conn.RemoteAddr().String()
	}
	return t
}

// ResetTraffic starts the count of sends afresh.
func (l *Link) ResetTraffic() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent = 0
}
