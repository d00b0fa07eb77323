package port

import (
	"cmp"
	"errors"
	"net"
	"syscall"
)

// setBacklog listens a second time, as package net has no such option.
func setBacklog(listener net.Listener, backlog int) error {
	return control(listener.(syscall.Conn), func(fd int) error { return syscall.Listen(fd, backlog) })
}

// peerGone reports, without reading, whether the other end has closed. It cannot
// see past bytes that are still unread.
func peerGone(socket net.Conn) bool {
	var n int
	err := control(socket.(syscall.Conn), func(fd int) (err error) {
		n, _, err = syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK)
		return err
	})
	return n <= 0 && !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
}

func control(socket syscall.Conn, call func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var callErr error
	err = raw.Control(func(fd uintptr) { callErr = call(int(fd)) })
	return cmp.Or(err, callErr)
}
