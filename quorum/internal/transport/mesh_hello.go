package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	versionOneAddress    = -65536
	versionManyAddresses = -65535
	anonymousID          = math.MaxInt64 // Any number of observers may share it.

	maxAddress = 2048
	maxMessage = 512 << 10
)

var errNotElection = errors.New("not the election protocol; check the ports on the server lines, and that the members agree on sslQuorum")

// hello is what a dialler says first. It gets no answer.
//
//	version int64 (negative) | id int64 | length int32 | host:port
//
// Several addresses are joined by "|", under a version of their own. ZooKeeper 3.4 sends its id alone.
type hello struct {
	id    int64
	addrs []string
}

// encode returns bytes for a single write, as Apache reads the address only once.
func (h hello) encode() []byte {
	version := int64(versionOneAddress)
	if len(h.addrs) > 1 {
		version = versionManyAddresses
	}
	return jute.AppendText(jute.AppendInt64(jute.AppendInt64(nil, version), h.id), strings.Join(h.addrs, "|"))
}

func readHello(r io.Reader) (h hello, err error) {
	var first int64
	if err := binary.Read(r, binary.BigEndian, &first); err != nil {
		return h, err
	}
	if first >= 0 {
		return hello{id: first}, nil
	}
	if first != versionOneAddress && first != versionManyAddresses {
		return h, fmt.Errorf("version %d is %w", first, errNotElection)
	}
	if err := binary.Read(r, binary.BigEndian, &h.id); err != nil {
		return h, err
	}
	addrs, err := readFrame(r, maxAddress)
	h.addrs = strings.Split(string(addrs), "|")
	return h, err
}

// callBackAddrs returns where the sender listens, if it has said. One that
// listens on every interface is sought where it called from.
func (h hello) callBackAddrs(from net.Addr) (addrs []string) {
	for _, addr := range h.addrs {
		host, port, err := net.SplitHostPort(addr)
		if err != nil {
			continue
		}
		if ensemble.IsWildcard(host) {
			host = from.(*net.TCPAddr).AddrPort().Addr().Unmap().String()
		}
		addrs = append(addrs, net.JoinHostPort(host, port))
	}
	return addrs
}

func frame(msg []byte) []byte { return jute.AppendBuffer(nil, msg) }

func readFrame(r io.Reader, limit int32) ([]byte, error) {
	var length int32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length < 1 || length > limit {
		return nil, fmt.Errorf("a length of %d bytes is %w", length, errNotElection)
	}
	body := make([]byte, length)
	_, err := io.ReadFull(r, body)
	return body, err
}
