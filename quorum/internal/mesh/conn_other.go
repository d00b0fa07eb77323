//go:build !linux

package mesh

import "net"

func limitRetransmission(*net.TCPConn) error { return nil }
