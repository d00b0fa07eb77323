package mesh

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"strings"

	"github.com/paddock-zk/paddock/internal/jute"
)

const (
	versionOneAddress    = -65536
	versionManyAddresses = -65535
	anonymousID          = math.MaxInt64 // Any number of observers may share it.

	maxAddress = 2048
	maxMessage = 512 << 10
)

var errNotElection = errors.New("not the election protocol; check the ports on the server lines, and that sslQuorum is off")

// hello is what a dialler says first. It gets no answer.
//
//	version int64 (negative) | id int64 | length int32 | host:port
//
// ZooKeeper 3.4 sends its id alone.
type hello struct {
	id   int64
	addr string
}

// encode returns bytes for a single write, as Apache reads the address only once.
func (h hello) encode() []byte {
	return jute.AppendText(jute.AppendInt64(jute.AppendInt64(nil, int64(versionOneAddress)), h.id), h.addr)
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
	h.addr, _, _ = strings.Cut(string(addrs), "|")
	return h, err
}

// callBackAddr returns where the sender listens, or "" if it has not said. One
// that listens on every interface is sought where it called from.
func (h hello) callBackAddr(from net.Addr) string {
	host, port, err := net.SplitHostPort(h.addr)
	if err != nil {
		return ""
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
		host = from.(*net.TCPAddr).AddrPort().Addr().Unmap().String()
	}
	return net.JoinHostPort(host, port)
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
