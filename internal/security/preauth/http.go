package preauth

import (
	"net"
	"net/http"
	"sync"
)

const (
	// MaxHTTP is the size of an HTTP port's lobby.
	MaxHTTP = 1024
	// maxHeaderBytes replaces net/http's 1 MiB, which a full lobby would hold for each seat.
	maxHeaderBytes = 64 << 10
)

// Guard seats each of s's connections until it has sent the headers of its first request.
func (l *Limiter) Guard(s *http.Server) {
	var seated sync.Map
	s.MaxHeaderBytes = maxHeaderBytes
	s.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew { // This runs on the accepting goroutine.
			seated.Store(conn, l.Enter(conn))
		} else if leave, ok := seated.LoadAndDelete(conn); ok {
			leave.(func())()
		}
	}
}
