package base

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// LimitRetransmission closes a connection whose data has gone unacknowledged for this long. No
// keep-alive is sent while data is in flight, and TCP's own retries last a quarter of an hour.
func LimitRetransmission(conn *net.TCPConn, limit time.Duration) error {
	return setOption(conn, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
}

// Cork holds back a packet that is not full, for up to 200 ms or until the connection is shut down.
func Cork(conn *net.TCPConn) error { return setOption(conn, unix.TCP_CORK, 1) }

func setOption(conn *net.TCPConn, option, value int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var optionErr error
	err = raw.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, option, value) })
	return errors.Join(err, optionErr)
}
