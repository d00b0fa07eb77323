// Package task runs goroutines that stop together.
package task

import (
	"context"
	"sync"
)

// Group is used by one goroutine at a time. The zero Group is empty.
type Group struct {
	running sync.WaitGroup
	cancels []context.CancelFunc
}

// Start runs task until [Group.Stop] ends its context.
func (g *Group) Start(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	g.cancels = append(g.cancels, cancel)
	g.running.Go(func() { task(ctx) })
}

// Cancel is Stop without the wait.
func (g *Group) Cancel() {
	for _, cancel := range g.cancels {
		cancel()
	}
}

// Stop returns once every task has.
func (g *Group) Stop() {
	g.Cancel()
	g.running.Wait()
}
