package sasl

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// A packet between peers is the magic number, a status and a token.
var magic = binary.BigEndian.AppendUint64(nil, 0x5f2435013501edcc)

const (
	statusInProgress int32 = 0
	statusSuccess    int32 = 1
	statusError      int32 = -1
)

// PeerLogins is [ensemble.SASL].
type PeerLogins struct {
	Acceptor Acceptor
	Required bool // Without it, a caller need not log in.

	Initiator Initiator // Nil if this server does not log in.
	Principal string    // Of the other peers, where _HOST stands for each one's host.
	Canonical Resolver  // If set, principals have the canonical names of the hosts on server lines.

	members atomic.Pointer[ensemble.Members]
}

// Expect implements [ensemble.SASL].
func (p *PeerLogins) Expect(members ensemble.Members) { p.members.Store(&members) }

// LogIn implements [ensemble.SASL].
func (p *PeerLogins) LogIn(ctx context.Context, conn net.Conn, addr string) error {
	if p.Initiator == nil {
		return nil
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	host, _, err := net.SplitHostPort(addr)
	if err == nil {
		err = p.logIn(conn, strings.Replace(p.Principal, "/_HOST", "/"+strings.ToLower(p.principalHost(host)), 1))
	}
	if err != nil {
		conn.Close()
		return fmt.Errorf("SASL login to %s: %w", addr, err)
	}
	return nil
}

func (p *PeerLogins) logIn(conn net.Conn, principal string) error {
	exchange := p.Initiator.Begin(principal)
	token, done, err := exchange.Step(nil)
	for status := statusInProgress; err == nil && status == statusInProgress; {
		if err := sendPacket(conn, statusInProgress, token); err != nil {
			return err
		}
		switch status, token, err = readPacket(conn); {
		case err != nil:
			return fmt.Errorf("%w; check that quorum.auth.enableSasl is true there", err)
		case status != statusSuccess && (status != statusInProgress || done):
			p.Initiator.Forget(principal)
			return errors.New("it was refused; that server's log says why")
		case !done:
			token, done, err = exchange.Step(token)
		}
	}
	if err == nil && !done {
		return errors.New("the other side ended it without proving itself")
	}
	return err
}

// Vet implements [ensemble.SASL].
func (p *PeerLogins) Vet(ctx context.Context, conn net.Conn) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	start := make([]byte, len(magic))
	n, err := io.ReadFull(conn, start)
	whole := &rewound{conn, io.MultiReader(bytes.NewReader(start[:n]), conn)}
	switch {
	case bytes.Equal(start, magic):
		if err = p.vet(whole); err == nil {
			return conn, nil
		}
		_ = sendPacket(conn, statusError, []byte{}) // Closing says as much.
		err = fmt.Errorf("its SASL login failed: %w", err)
	case !p.Required: // If the connection has failed, its next reader will find out.
		return whole, nil
	case err == nil:
		err = errors.New("it does not log in, and quorum.auth.serverRequireSasl is true; set quorum.auth.learnerRequireSasl=true there")
	}
	conn.Close()
	return nil, err
}

func (p *PeerLogins) vet(conn net.Conn) error {
	for challenge := p.Acceptor.Challenge(); ; {
		_, token, err := readPacket(conn)
		if err != nil {
			return err
		}
		reply, done, err := challenge.Step(token)
		switch {
		case err != nil:
			return err
		case done:
			if err := p.checkMember(challenge.User()); err != nil {
				return err
			}
			return sendPacket(conn, statusSuccess, reply)
		}
		if err := sendPacket(conn, statusInProgress, reply); err != nil {
			return err
		}
	}
}

// checkMember keeps out the realm's other users, to whom the KDC gives a ticket for any service.
func (p *PeerLogins) checkMember(user string) error {
	if p.Acceptor.Principal() == "" {
		return nil
	}
	name, _ := ParseName(user)
	if name.Host == "" {
		return fmt.Errorf("the principal %q has no host; give each member one like zookeeper/HOST@REALM", user)
	}
	// Whoever runs a trusted realm can make a principal for any host.
	if self, _ := ParseName(p.Acceptor.Principal()); name.Realm != self.Realm {
		return fmt.Errorf("the principal %q is of another realm; put all members in %q", user, self.Realm)
	}
	members := p.members.Load()
	hasHost := func(m ensemble.Member) bool {
		return slices.ContainsFunc(m.Addresses(), func(a ensemble.Address) bool { return strings.EqualFold(p.principalHost(a.Host), name.Host) })
	}
	if members == nil || !slices.ContainsFunc(*members, hasHost) {
		return fmt.Errorf("the host of the principal %q is on no server line; write each member's host there as in its principal", user)
	}
	return nil
}

func sendPacket(w io.Writer, status int32, token []byte) error {
	_, err := w.Write(jute.AppendBuffer(jute.AppendInt32(slices.Clone(magic), status), token))
	return err
}

// readPacket reads nothing past the packet's end.
func readPacket(r io.Reader) (status int32, token []byte, err error) {
	var header struct {
		Magic        [8]byte
		Status, Size int32
	}
	if err := binary.Read(r, binary.BigEndian, &header); err != nil {
		return 0, nil, err
	}
	if !bytes.Equal(header.Magic[:], magic) || header.Size > maxToken {
		return 0, nil, errors.New("what came is no SASL packet")
	}
	token = make([]byte, max(header.Size, 0))
	_, err = io.ReadFull(r, token)
	return header.Status, token, err
}

// rewound is a connection whose first bytes are read again.
type rewound struct {
	net.Conn
	in io.Reader
}

func (c *rewound) Read(b []byte) (int, error) { return c.in.Read(b) }

// NetConn returns what the connection runs over.
func (c *rewound) NetConn() net.Conn { return c.Conn }
