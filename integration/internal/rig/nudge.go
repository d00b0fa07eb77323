package rig

import (
	"time"

	"github.com/paddock-zk/paddock/internal/client"
	"github.com/paddock-zk/paddock/internal/proto"
)

const nudgePause = 200 * time.Millisecond

// KeepApacheAwake pings each member from now on, whenever [Ensemble.Start] has
// started it as Apache. The commit processor of 3.8.0 can miss a wake-up, and then
// holds a request until the next one comes.
//
// It opens its sessions at once, so that it commits nothing later.
func (e *Ensemble) KeepApacheAwake() {
	e.t.Helper()
	leader := e.AwaitLeader()
	for _, m := range e.Members {
		conn := leader.Dial()
		m.nudger = conn.Resume()
		conn.Close()
	}
	for _, m := range e.Answering() {
		m.nudge()
	}
}

// nudge pings an Apache member until its process ends.
func (m *Member) nudge() {
	if m.Kind != Apache || m.nudger.Session == 0 {
		return
	}
	ctx, process, hello := m.t.Context(), m.Process, m.nudger
	go func() {
		for ; !process.Exited(); time.Sleep(nudgePause) {
			if conn, err := client.Dial(ctx, m.Addr, hello); err == nil {
				pingUntilFailure(conn)
			}
		}
	}()
}

// pingUntilFailure reads no reply, since a ping may be the request that is held.
func pingUntilFailure(conn *client.Conn) {
	defer conn.Close()
	for conn.Send(proto.Request{Op: proto.OpPing}) == nil {
		time.Sleep(nudgePause)
	}
}
