package proto

import "github.com/paddock-zk/paddock/internal/zk/jute"

// PasswordSize is the length of a session's password.
const PasswordSize = 16

// ConnectRequest is a connection's first frame, which opens or resumes a session.
type ConnectRequest struct {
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
	r.Int32() // Protocol version: always 0, and never checked.
	h := ConnectRequest{LastZxidSeen: r.Int64(), TimeoutMs: r.Int32(), Session: r.Int64(), Password: r.Buffer()}
	h.HasReadOnly = len(r.Rest()) > 0
	if h.HasReadOnly {
		h.ReadOnly = r.Bool()
	}
	return h, r.Err()
}

// AppendFrame appends h with its length.
func (h ConnectRequest) AppendFrame(b []byte) []byte {
	b, length := jute.Open(b)
	b = jute.AppendInt32(b, 0)
	b = jute.AppendInt64(b, h.LastZxidSeen)
	b = jute.AppendInt32(b, h.TimeoutMs)
	b = jute.AppendInt64(b, h.Session)
	b = jute.AppendBuffer(b, h.Password)
	if h.HasReadOnly {
		b = jute.AppendBool(b, h.ReadOnly)
	}
	return jute.Close(b, length)
}

// ConnectResponse answers a [ConnectRequest]. A zero timeout says that the session has expired.
type ConnectResponse struct {
	TimeoutMs   int32
	Session     int64
	Password    [PasswordSize]byte
	HasReadOnly bool
	ReadOnly    bool // The server has no leader.
}

// DecodeConnectResponse decodes a frame's payload.
func DecodeConnectResponse(payload []byte) (ConnectResponse, error) {
	r := jute.NewReader(payload)
	r.Int32()
	w := ConnectResponse{TimeoutMs: r.Int32(), Session: r.Int64()}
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
	b = jute.AppendInt32(b, 0)
	b = jute.AppendInt32(b, w.TimeoutMs)
	b = jute.AppendInt64(b, w.Session)
	b = jute.AppendBuffer(b, w.Password[:])
	if w.HasReadOnly {
		b = jute.AppendBool(b, w.ReadOnly)
	}
	return jute.Close(b, length)
}
