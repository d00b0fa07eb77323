//go:build !linux

package base

import (
	"net"
	"time"
)

// LimitRetransmission works only on Linux.
func LimitRetransmission(*net.TCPConn, time.Duration) error { return nil }

// Cork works only on Linux.
func Cork(*net.TCPConn) error { return nil }
