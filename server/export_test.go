package server

import (
	"runtime"

	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/member"
)

// StartOn is [Start] with the disks of the test's choosing.
var StartOn = start

// DrainLog waits until the server's logger has had every line so far.
func DrainLog(s *Server) { s.logQueue.Drain() }

// ShortenEpochs makes a member's epochs run out after so many zxids.
func ShortenEpochs(c *Config, zxids uint32) { c.epochLength = zxids }

// MemberOf returns a member's role.
func MemberOf(s *Server) *member.Member { return s.role.(*member.Member) }

// BeginStop returns once a stop has the server's parts to itself.
func BeginStop(s *Server) {
	for s.stop(nil); s.parts.TryLock(); runtime.Gosched() {
		s.parts.Unlock()
	}
}

// ServedState returns the tree that a server's clients see.
func ServedState(s *Server) *chain.State { return s.port.Chain().State() }
