package proto

import "github.com/paddock-zk/paddock/internal/zk/jute"

// PasswordSize is the length of a session's password.
const PasswordSize = 16

// The protocol's versions. ZooKeeper has only the first, and the others are ClickHouse Keeper's.
const (
	versionPlain      = 0
	versionCompressed = 10
	versionXid64      = 11
	versionTraced     = 12
)

// Framing is how a connection's frames travel after its handshake. The zero value is ZooKeeper's.
type Framing struct {
	Compressed bool // The stream is in ClickHouse's blocks.
	Xid64      bool // Xids have 8 bytes.
	Traced     bool // A tracing context follows each request, outside its length.
}

func (f Framing) version() int32 {
	switch {
	case f.Traced:
		return versionTraced
	case f.Xid64:
		return versionXid64
	case f.Compressed:
		return versionCompressed
	}
	return versionPlain
}

// UncountedBytes returns how many bytes a [ConnectRequest] of a version has beyond its stated
// length. They are the flags behind the version, which ClickHouse added without counting them.
func UncountedBytes(version int32) int {
	switch version {
	case versionXid64:
		return 1
	case versionTraced:
		return 2
	}
	return 0
}

// readFraming takes an unknown version for ZooKeeper's, as Apache does.
func readFraming(r *jute.Reader) Framing {
	switch r.Int32() {
	case versionCompressed:
		return Framing{Compressed: true}
	case versionXid64:
		return Framing{Xid64: true, Compressed: r.Bool()}
	case versionTraced:
		return Framing{Traced: true, Xid64: r.Bool(), Compressed: r.Bool()}
	}
	return Framing{}
}

// ConnectRequest is a connection's first frame, which opens or resumes a session.
type ConnectRequest struct {
	Framing      Framing
	LastZxidSeen int64
	TimeoutMs    int32
	Session      int64 // 0 asks for a new one.
	Password     []byte

	// Clients before 3.4 end the frame before the read-only flag, and expect
	// the same of the reply.
	HasReadOnly bool
	ReadOnly    bool
}

// DecodeConnectRequest decodes a frame's payload.
func DecodeConnectRequest(payload []byte) (ConnectRequest, error) {
	r := jute.NewReader(payload)
	h := ConnectRequest{Framing: readFraming(r), LastZxidSeen: r.Int64(), TimeoutMs: r.Int32(), Session: r.Int64(), Password: r.Buffer()}
	h.HasReadOnly = len(r.Rest()) > 0
	if h.HasReadOnly {
		h.ReadOnly = r.Bool()
	}
	return h, r.Err()
}

// AppendFrame appends h with its length.
func (h ConnectRequest) AppendFrame(b []byte) []byte {
	start, version := len(b), h.Framing.version()
	b = jute.AppendInt32(jute.AppendInt32(b, 0), version)
	if h.Framing.Traced {
		b = jute.AppendBool(b, h.Framing.Xid64)
	}
	if version >= versionXid64 {
		b = jute.AppendBool(b, h.Framing.Compressed)
	}
	b = jute.AppendInt64(b, h.LastZxidSeen)
	b = jute.AppendInt32(b, h.TimeoutMs)
	b = jute.AppendInt64(b, h.Session)
	b = jute.AppendBuffer(b, h.Password)
	if h.HasReadOnly {
		b = jute.AppendBool(b, h.ReadOnly)
	}
	jute.AppendInt32(b[:start], int32(len(b)-start-4-UncountedBytes(version)))
	return b
}

// ConnectResponse answers a [ConnectRequest]. A zero timeout says that the session has expired.
type ConnectResponse struct {
	Version     int32
	TimeoutMs   int32
	Session     int64
	Password    [PasswordSize]byte
	HasReadOnly bool
	ReadOnly    bool // The server has no leader.
}

// Response returns the answer to h, as yet without a session.
func (h ConnectRequest) Response() ConnectResponse {
	return ConnectResponse{Version: h.Framing.version(), HasReadOnly: h.HasReadOnly}
}

// DecodeConnectResponse decodes a frame's payload.
func DecodeConnectResponse(payload []byte) (ConnectResponse, error) {
	r := jute.NewReader(payload)
	w := ConnectResponse{Version: r.Int32(), TimeoutMs: r.Int32(), Session: r.Int64()}
	copy(w.Password[:], r.Buffer())
	w.HasReadOnly = len(r.Rest()) > 0
	if w.HasReadOnly {
		w.ReadOnly = r.Bool()
	}
	return w, r.Err()
}

// AppendFrame appends w with its length.
func (w ConnectResponse) AppendFrame(b []byte) []byte {
	b, length := jute.Open(b)
	b = jute.AppendInt32(b, w.Version)
	b = jute.AppendInt32(b, w.TimeoutMs)
	b = jute.AppendInt64(b, w.Session)
	b = jute.AppendBuffer(b, w.Password[:])
	if w.HasReadOnly {
		b = jute.AppendBool(b, w.ReadOnly)
	}
	return jute.Close(b, length)
}
