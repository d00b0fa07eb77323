package client

// Servers says where a command finds an ensemble, and as whom it acts there.
type Servers struct {
	Addrs       []string
	Dialer      Dialer
	Credentials []Credential
	MaxRequest  int // Their jute.maxbuffer, as far as the command knows.
}
