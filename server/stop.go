package server

import (
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/bucket"
)

// Close answers the requests in flight, closes every connection, and gives the
// bucket up to bucket.drainTimeout to take the last writes. Sessions stay open,
// and go on at another member of the ensemble, or if the server starts again in time.
//
// It returns what made the server stop by itself, if anything did, or why the
// bucket may lack writes. It can be called again, with the same result.
func (s *Server) Close() error {
	s.stop(nil)
	<-s.done
	return s.failure()
}

// Done is closed once the server has stopped: on [Server.Close], or by itself
// because its log failed or another server took over its bucket.
func (s *Server) Done() <-chan struct{} { return s.done }

func (s *Server) stop(cause error) {
	s.mu.Lock()
	s.err = errors.Join(s.err, cause)
	s.mu.Unlock()
	s.end()
}

func (s *Server) isStopping() bool { return s.life.Err() != nil }

// stepAside stops a standalone server that another has replaced.
func (s *Server) stepAside(_ bucket.Identity, cause error) {
	if serving := s.port.Chain(); serving != nil {
		serving.Halt() // The writes in flight could only be left behind.
	}
	s.stop(fmt.Errorf("%w; this server has stopped so that clients see one history, and its data is kept", cause))
}

func (s *Server) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// shutDown also undoes a start that failed part of the way.
func (s *Server) shutDown() {
	<-s.life.Done()
	defer close(s.done)
	s.admin.Close()
	s.parts.Lock()
	defer s.parts.Unlock()
	s.probing.Stop()
	if s.orders != nil {
		s.orders.Close()
	}
	if s.role != nil {
		s.stop(s.role.Close())
	}
	if s.replica != nil {
		s.replica.Close()
	}
	s.port.Close()
	if s.store != nil {
		s.stop(s.store.CloseLog())
	}
	if s.shipping != nil {
		s.stop(s.shipping.Close(func() bool { return s.role != nil && s.role.EndsHistory() }))
	}
	if s.bucket != nil {
		s.bucket.Wait()
	}
	if errors.Is(s.failure(), bucket.ErrSuperseded) {
		s.stop(s.dir.MarkSupersededIn(s.bucket.String()))
	}
	if s.store != nil {
		s.store.Close()
	}
	if s.monitor != nil {
		s.monitor.Close()
	}
	s.stop(s.closeDir())
	s.stop(s.audit.Close())
	if s.role != nil || s.replica != nil {
		s.log.Info("stopped")
	}
	s.logQueue.Drain()
}

func (s *Server) closeDir() error {
	if s.dir == nil {
		return nil
	}
	return s.dir.Close()
}
