package base

import (
	"context"
	"sync"
)

// TaskGroup runs goroutines that stop together. It is used by one goroutine at a time,
// and its zero value is empty.
type TaskGroup struct {
	running sync.WaitGroup
	cancels []context.CancelFunc
}

// Start runs task until [TaskGroup.Stop] ends its context.
func (g *TaskGroup) Start(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	g.cancels = append(g.cancels, cancel)
	g.running.Go(func() { task(ctx) })
}

// Cancel is Stop without the wait.
func (g *TaskGroup) Cancel() {
	for _, cancel := range g.cancels {
		cancel()
	}
}

// Stop returns once every task has. The group can then be used again.
func (g *TaskGroup) Stop() {
	g.Cancel()
	g.running.Wait()
	g.cancels = nil
}
