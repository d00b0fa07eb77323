package preauth

import (
	"net"
	"net/http"
	"sync"
)

const (
	// MaxHTTP is the limit for an HTTP port.
	MaxHTTP = 1024
	// maxHeaderBytes replaces net/http's 1 MiB, which each waiting connection could hold.
	maxHeaderBytes = 64 << 10
)

// Guard makes each of s's connections hold a slot until it has sent the headers of its first request.
func (l *Limiter) Guard(s *http.Server) {
	var waiting sync.Map
	s.MaxHeaderBytes = maxHeaderBytes
	s.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew { // This runs on the accepting goroutine.
			waiting.Store(conn, l.Enter(conn))
		} else if leave, ok := waiting.LoadAndDelete(conn); ok {
			leave.(func())()
		}
	}
}
