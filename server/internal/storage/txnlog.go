package storage

import "github.com/paddock-zk/paddock/quorum/ensemble"

// TxnLog is a writer as an [ensemble.Log].
type TxnLog struct{ *Writer }

// Append queues an entry for the next batch.
func (l TxnLog) Append(e ensemble.Entry) { l.Propose(e.Data) }
