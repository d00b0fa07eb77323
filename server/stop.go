package server

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/paddock-zk/paddock/objectstore/archive"
	"github.com/paddock-zk/paddock/server/internal/recovery"
)

// Close answers the requests in flight, closes every connection, and gives the
// bucket up to bucket.drainTimeout to take the last writes. Sessions stay open,
// and go on if the server starts again in time.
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
	s.stopOnce.Do(func() { close(s.stopping) })
}

func (s *Server) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Server) failLog(cause error) {
	s.logFailed = true
	s.chain.Halt()
	s.stop(fmt.Errorf("the transaction log failed, so the server has stopped: %w; "+
		"no acknowledged write is lost: free space or replace the disk, and start again", cause))
}

func (s *Server) shutDown() {
	<-s.stopping
	defer close(s.done)
	_ = s.chain.Drain() // It fails only with the log, which has said why.
	s.port.Close()
	s.tasks.stop()
	s.journal.stop()
	if !s.logFailed {
		s.stop(s.logs.Roll())
	}
	s.stop(s.logs.Close())
	switch {
	case errors.Is(s.failure(), archive.ErrSuperseded):
		s.stop(recovery.MarkSuperseded(s.dir, s.archive))
	case s.shipper != nil && s.port.Chain() != nil:
		ctx, cancel := context.WithTimeout(context.Background(), s.cfg.Bucket.DrainTimeout)
		defer cancel()
		s.stop(s.shipper.Drain(ctx))
	}
	s.upkeep.stop()
	s.stop(s.dir.Close())
	s.log.Info("stopped")
}

// group is goroutines that stop together. The zero group is empty.
type group struct {
	running sync.WaitGroup
	cancels []context.CancelFunc
}

func (g *group) start(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	g.cancels = append(g.cancels, cancel)
	g.running.Go(func() { task(ctx) })
}

func (g *group) stop() {
	for _, cancel := range g.cancels {
		cancel()
	}
	g.running.Wait()
}
