package transport

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"

	"github.com/paddock-zk/paddock/quorum/internal/election"
)

// limitRetransmission covers the time when data is in flight, and no keep-alive
// is sent. Otherwise TCP's backoff outlasts a partition by up to two minutes.
func limitRetransmission(conn *net.TCPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var optionErr error
	err = raw.Control(func(fd uintptr) {
		optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(election.MaxSilence.Milliseconds()))
	})
	return errors.Join(err, optionErr)
}
