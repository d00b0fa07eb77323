package wire

import (
	"cmp"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const notificationVersion = 2

// Vote names a leader, and how far its history goes.
type Vote struct{ Leader, Zxid, Epoch int64 }

// Beats reports whether v is the better vote.
func (v Vote) Beats(other Vote) bool {
	return cmp.Or(cmp.Compare(v.Epoch, other.Epoch), cmp.Compare(v.Zxid, other.Zxid), cmp.Compare(v.Leader, other.Leader)) > 0
}

// Notification is a peer's state in the election.
type Notification struct {
	Role ensemble.Role // Roles have Apache's numbers.
	Vote
	Round int64
	Trailer
	Report // Only with a trailer.
}

// Append encodes n, with the text of the sender's membership.
func (n Notification) Append(b []byte, members string) []byte {
	b = jute.AppendInt32(b, n.Role)
	for _, field := range [...]int64{n.Leader, n.Zxid, n.Round, n.Epoch} {
		b = jute.AppendInt64(b, field)
	}
	b = jute.AppendText(jute.AppendInt32(b, notificationVersion), members)
	if n.Paddock {
		b = n.appendHistoryID(n.Report.append(n.Trailer.append(b)), n.HistoryID)
	}
	if n.Paddock && n.HandsOver {
		b = jute.AppendInt32(b, n.Priority)
	}
	return b
}

// MembersOf returns the text of the sender's membership, or nil.
func MembersOf(msg []byte) []byte {
	const start = 4 + 4*8 + 4 // After the role, the vote and its round, and the version.
	return jute.NewReader(msg[min(start, len(msg)):]).Buffer()
}

// ParseNotification decodes any form that Apache has sent.
func ParseNotification(msg []byte) (n Notification, err error) {
	r := jute.NewReader(msg)
	n.Role, n.Leader, n.Zxid, n.Round = ensemble.Role(r.Int32()), r.Int64(), r.Int64(), r.Int64()
	n.Epoch = zxid.Epoch(n.Zxid)
	if len(r.Rest()) > 0 {
		n.Epoch = r.Int64()
	}
	// 3.4 pads its form to 40 bytes with a zero, which reads as a version.
	if len(r.Rest()) > 0 && r.Int32() >= notificationVersion {
		r.Buffer() // The membership.
		n.Trailer = parseTrailer(r.Rest())
		if n.Paddock {
			n.Report, err = parseReport(r.Rest()[trailerSize:], n.Trailer)
		}
	}
	if n.Role < ensemble.Looking || n.Role > ensemble.Observing {
		r.Fail()
	}
	return n, cmp.Or(r.Err(), err)
}

// Report follows the trailer of a Paddock peer's notification. Recovery decides
// from it. Unlike the vote, it is always about the sender.
type Report struct {
	ensemble.Position // As of its latest search.
	ensemble.Lineage
	Search int32 // Counts its searches for a leader.
	// Claim is not 0 while it means to make a new history. Echo is the receiver's latest Claim.
	Claim, Echo int32
	Priority    int32 // A leader makes way for a follower whose priority is higher.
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
	if r.HistoryID = t.readHistoryID(in); t.HandsOver {
		r.Priority = in.Int32()
	}
	return r, in.Err()
}
