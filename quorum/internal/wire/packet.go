// Package wire encodes what peers say to each other: Apache's quorum packets
// and election notifications, and the trailer by which Paddock peers know one
// another.
package wire

import (
	"io"
	"strconv"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Type is the kind of a packet.
type Type int32

// Packet types, with Apache's numbers.
const (
	Request Type = iota + 1
	Proposal
	Ack
	Commit
	Ping
	Revalidate
	Sync
	Inform
	CommitAndActivate
	NewLeader
	FollowerInfo
	UpToDate
	Diff
	Trunc
	Snap
	ObserverInfo
	LeaderInfo
	AckEpoch
	InformAndActivate
)

// HandOver is Paddock's own, for peers that have [Trailer.HandsOver]. In place of a zxid it has the id
// of the next leader: as a leader's last packet, or as a follower's request.
const HandOver Type = 0x5044434b // "PDCK"

var typeNames = [...]string{
	"REQUEST", "PROPOSAL", "ACK", "COMMIT", "PING", "REVALIDATE", "SYNC", "INFORM", "COMMITANDACTIVATE", "NEWLEADER",
	"FOLLOWERINFO", "UPTODATE", "DIFF", "TRUNC", "SNAP", "OBSERVERINFO", "LEADERINFO", "ACKEPOCH", "INFORMANDACTIVATE",
}

func (t Type) isKnown() bool { return t >= Request && t <= InformAndActivate || t == HandOver }

func (t Type) String() string {
	if t == HandOver {
		return "HANDOVER"
	} else if !t.isKnown() {
		return "type " + strconv.Itoa(int(t))
	}
	return typeNames[t-Request]
}

const (
	// None stands for a zxid or an epoch that the sender lacks or withholds.
	None = -1

	protocolVersion   = 0x10000
	null              = -1
	sessionSize       = 12
	snapshotSignature = "BenWasHere"
)

// Packet is one message on a link between a leader and a learner.
type Packet struct {
	Type Type
	Zxid int64
	Data []byte
	Who  []ensemble.Identity // Of a REQUEST.
}

// Append encodes a packet that carries no identities.
func Append(b []byte, t Type, z int64, data []byte) []byte {
	b = jute.AppendInt64(jute.AppendInt32(b, t), z)
	return jute.AppendInt32(jute.AppendBuffer(b, data), null)
}

// open begins a packet whose data the caller appends, and finish ends it.
func open(b []byte, t Type, z int64) (extended []byte, at int) {
	return jute.Open(jute.AppendInt64(jute.AppendInt32(b, t), z))
}

func finish(b []byte, at int) []byte { return jute.AppendInt32(jute.Close(b, at), null) }

// Info is how a learner introduces itself.
type Info struct {
	ID            int64
	Observer      bool
	AcceptedEpoch int64
	ConfigVersion int64
	Trailer
}

// AppendInfo encodes a FOLLOWERINFO or an OBSERVERINFO.
func AppendInfo(b []byte, info Info) []byte {
	t := FollowerInfo
	if info.Observer {
		t = ObserverInfo
	}
	b, at := open(b, t, zxid.Make(info.AcceptedEpoch, 0))
	b = jute.AppendInt32(jute.AppendInt64(b, info.ID), protocolVersion)
	return finish(info.append(jute.AppendInt64(b, info.ConfigVersion)), at)
}

// Info decodes a FOLLOWERINFO or an OBSERVERINFO.
func (p *Packet) Info() (Info, error) {
	r := jute.NewReader(p.Data)
	info := Info{ID: r.Int64(), Observer: p.Type == ObserverInfo, AcceptedEpoch: zxid.Epoch(p.Zxid)}
	if r.Int32() < protocolVersion {
		r.Fail()
	}
	if len(r.Rest()) > 0 { // 3.4 sends no more.
		info.ConfigVersion = r.Int64()
		info.Trailer = parseTrailer(r.Rest())
	}
	return info, r.Err()
}

// AppendLeaderInfo encodes a leader's offer of a new epoch.
func AppendLeaderInfo(b []byte, epoch int64, t Trailer, id ensemble.HistoryID) []byte {
	b, at := open(b, LeaderInfo, zxid.Make(epoch, 0))
	return finish(t.appendHistoryID(t.append(jute.AppendInt32(b, protocolVersion)), id), at)
}

// LeaderTrailer decodes what follows the version in a LEADERINFO.
func (p *Packet) LeaderTrailer() (Trailer, ensemble.HistoryID) {
	r := jute.NewReader(p.Data)
	r.Int32()
	t, rest := parseTrailer(r.Rest()), r.Rest()
	return t, t.readHistoryID(jute.NewReader(rest[min(trailerSize, len(rest)):]))
}

// AppendAckEpoch encodes a learner's answer to a LEADERINFO.
func AppendAckEpoch(b []byte, currentEpoch, last int64) []byte {
	b, at := open(b, AckEpoch, last)
	return finish(jute.AppendInt32(b, int32(currentEpoch)), at)
}

// CurrentEpoch decodes an ACKEPOCH.
func (p *Packet) CurrentEpoch() (int64, error) {
	r := jute.NewReader(p.Data)
	epoch := r.Int32()
	return int64(epoch), r.Err()
}

// Entry returns the transaction in a PROPOSAL, INFORM or INFORMANDACTIVATE.
func (p *Packet) Entry() (ensemble.Entry, error) {
	r := jute.NewReader(p.Data)
	if p.Type == InformAndActivate {
		r.Int64() // The next leader.
	}
	return ensemble.Entry{Zxid: p.Zxid, Data: r.Rest()}, r.Err()
}

// AppendRequest encodes a REQUEST.
func AppendRequest(b []byte, req ensemble.Request) []byte { return AppendRelayed(b, None, req) }

// AppendRelayed is [AppendRequest] for an observer's request, which has the number of the observer's link in place of a zxid.
func AppendRelayed(b []byte, relay int64, req ensemble.Request) []byte {
	b, at := open(b, Request, relay)
	b = jute.AppendInt32(jute.AppendInt32(jute.AppendInt64(b, req.Session), req.Cxid), req.Op)
	b = jute.AppendInt32(jute.Close(append(b, req.Body...), at), len(req.Who))
	for _, who := range req.Who {
		b = jute.AppendText(jute.AppendText(b, who.Scheme), who.ID)
	}
	return b
}

// Request decodes a REQUEST.
func (p *Packet) Request() (ensemble.Request, error) {
	r := jute.NewReader(p.Data)
	req := ensemble.Request{Session: r.Int64(), Cxid: r.Int32(), Op: r.Int32(), Body: r.Rest(), Who: p.Who}
	return req, r.Err()
}

// AppendSessions encodes a learner's PING or REVALIDATE. The data is never
// null, which Apache cannot read.
func AppendSessions(b []byte, t Type, z int64, sessions ...ensemble.Session) []byte {
	b, at := open(b, t, z)
	for _, s := range sessions {
		b = jute.AppendInt32(jute.AppendInt64(b, s.ID), s.TimeoutMs)
	}
	return finish(b, at)
}

// Sessions decodes a learner's PING or REVALIDATE.
func (p *Packet) Sessions() ([]ensemble.Session, error) {
	if len(p.Data)%sessionSize != 0 || p.Type == Revalidate && len(p.Data) != sessionSize {
		return nil, jute.ErrMalformed
	}
	r := jute.NewReader(p.Data)
	sessions := make([]ensemble.Session, len(p.Data)/sessionSize)
	for i := range sessions {
		sessions[i] = ensemble.Session{ID: r.Int64(), TimeoutMs: r.Int32()}
	}
	return sessions, nil
}

// AppendRevalidated encodes a leader's REVALIDATE.
func AppendRevalidated(b []byte, session int64, isOpen bool) []byte {
	b, at := open(b, Revalidate, None)
	return finish(jute.AppendBool(jute.AppendInt64(b, session), isOpen), at)
}

// Revalidated decodes a leader's REVALIDATE.
func (p *Packet) Revalidated() (session int64, isOpen bool, err error) {
	r := jute.NewReader(p.Data)
	session, isOpen = r.Int64(), r.Bool()
	return session, isOpen, r.Err()
}

// WriteSnapshot writes a SNAP packet, the snapshot and its signature.
func WriteSnapshot(w io.Writer, s ensemble.Snapshot) error {
	if _, err := w.Write(Append(nil, Snap, s.Zxid, nil)); err != nil {
		return err
	}
	if err := s.Write(w); err != nil {
		return err
	}
	_, err := w.Write(jute.AppendText(nil, snapshotSignature))
	return err
}
