package ensemble

import "time"

// Observer describes the link of an observer that learns from this peer.
type Observer struct {
	ID                 int64
	Received, Requests int64 // Packets, and the requests among them.
	LastZxid           int64 // The last that this peer has applied, and so sent.
	Traffic
}

// Traffic describes one end of a link. It counts sends, of which each holds one
// or more packets.
type Traffic struct {
	Remote              string
	Established         time.Time
	Sent                int64
	Queued, QueuedBytes int
}
