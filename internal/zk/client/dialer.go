package client

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/vnet"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Dialer says how to reach servers. Its zero value speaks plain text.
type Dialer struct {
	TLS     *tlsconf.Source
	Network vnet.Network
	// AsksFeatures sends [Pipeline.AskFeatures] with the handshake, which spares the first listing
	// a round trip. A server that requires a login then ends the session.
	AsksFeatures bool
}

// Dial is [Dialer.Dial] in plain text.
func Dial(ctx context.Context, addr string, req proto.ConnectRequest) (*Conn, error) {
	return Dialer{}.Dial(ctx, addr, req)
}

// FourLetterWord is [Dialer.Ask] in plain text, with a fixed time limit.
func FourLetterWord(addr, word string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), defaultTimeout)
	defer cancel()
	return Dialer{}.Ask(ctx, addr, word)
}

func (d Dialer) connect(ctx context.Context, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	socket, err := d.Network.Dial(ctx, addr)
	if err != nil || d.TLS == nil {
		return socket, err
	}
	secured, err := d.TLS.Client(ctx, socket, addr)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", addr, err)
	}
	return secured, nil
}

// Dial connects to addr and opens or resumes the session that req describes.
func (d Dialer) Dial(ctx context.Context, addr string, req proto.ConnectRequest) (*Conn, error) {
	socket, err := d.connect(ctx, addr)
	if err != nil {
		return nil, err
	}
	c := &Conn{Timeout: defaultTimeout, socket: socket, in: bufio.NewReader(socket)}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err = c.handshake(req, d.AsksFeatures)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("handshake with %s: %w", addr, err)
	}
	return c, nil
}

// DialFirst returns the first session that dial gets from addrs, and its address. The error lists every failure.
func DialFirst(addrs []string, dial func(addr string) (*Conn, error)) (*Conn, string, error) {
	var failures []string
	for _, addr := range addrs {
		conn, err := dial(addr)
		if err == nil {
			return conn, addr, nil
		}
		failures = append(failures, err.Error())
	}
	return nil, "", fmt.Errorf("no server gave a session (%s)", strings.Join(failures, "; "))
}

// Ask sends a four-letter word, such as "srvr", and returns the answer.
func (d Dialer) Ask(ctx context.Context, addr, word string) (string, error) {
	socket, err := d.connect(ctx, addr)
	if err != nil {
		return "", err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	var answer []byte
	if _, err = io.WriteString(socket, word); err == nil {
		answer, err = io.ReadAll(io.LimitReader(socket, maxFrameSize))
	}
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	return string(answer), err
}

// Servers says where a command finds an ensemble, and as whom it acts there.
type Servers struct {
	Addrs       []string
	Dialer      Dialer
	Credentials []Credential
	MaxRequest  int // Their jute.maxbuffer, as far as the command knows.
}
