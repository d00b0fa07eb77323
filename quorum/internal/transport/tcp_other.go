//go:build !linux

package transport

import "net"

func limitRetransmission(*net.TCPConn) error { return nil }
