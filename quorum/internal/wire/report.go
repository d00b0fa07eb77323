package wire

import (
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Report follows the trailer of a Paddock peer's notification. Recovery decides
// from it. Unlike the vote, it is always about the sender.
type Report struct {
	ensemble.Position // As of its latest search.
	ensemble.Lineage
	Search int32 // Counts its searches for a leader.
	// Claim is not 0 while it means to make a new history. Echo is the receiver's latest Claim.
	Claim, Echo int32
}

func (r Report) append(b []byte) []byte {
	b = jute.AppendBool(jute.AppendInt32(b, int32(r.Trust)), r.Superseded)
	for _, field := range [...]int64{r.AcceptedEpoch, r.CurrentEpoch, r.Last, int64(r.Cluster)} {
		b = jute.AppendInt64(b, field)
	}
	for _, field := range [...]int32{r.Timeline, r.Search, r.Claim, r.Echo} {
		b = jute.AppendInt32(b, field)
	}
	return b
}

func parseReport(b []byte, t Trailer) (r Report, err error) {
	in := jute.NewReader(b)
	r.Trust, r.Superseded = ensemble.Trust(in.Int32()), in.Bool()
	r.AcceptedEpoch, r.CurrentEpoch, r.Last, r.Cluster = in.Int64(), in.Int64(), in.Int64(), uint64(in.Int64())
	r.Timeline, r.Search, r.Claim, r.Echo = in.Int32(), in.Int32(), in.Int32(), in.Int32()
	r.HistoryID = t.readHistoryID(in)
	return r, in.Err()
}
