package client

import "github.com/paddock-zk/paddock/internal/proto"

// Servers says where a command finds an ensemble, and as whom it acts there.
type Servers struct {
	Addrs       []string
	Dialer      Dialer
	Credentials []Credential
	MaxRequest  int // Their jute.maxbuffer, as far as the command knows.
}

// TakeOnlyBySet reports whether create's data fits in a setData, but not beside
// an ACL in the create itself. Such a znode must be created empty and then filled.
func (s Servers) TakeOnlyBySet(create proto.Request) bool {
	set := create
	set.Op = proto.OpSetData
	return !s.fits(create) && s.fits(set)
}

func (s Servers) fits(req proto.Request) bool {
	const lengthPrefix = 4
	size := len(req.Data)
	req.Data = nil
	return size+len(req.AppendFrame(nil))-lengthPrefix <= s.MaxRequest
}
