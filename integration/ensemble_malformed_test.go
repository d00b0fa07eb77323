//go:build interop

package integration

import (
	"errors"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Apache 3.9.4 gives such a write the zxid of the one before, logs it, and never commits again.
func TestEnsembleOutlivesALeaderThatAMalformedWriteHasStalled(t *testing.T) {
	t.Parallel()
	e := newEnsemble(t, rig.Apache, 3)
	for _, m := range e.Members {
		m.ApacheRelease = rig.Apache39
	}
	leader := e.Start(e.Members...)
	paddock := e.Except(leader)[0]
	if now := e.Swap(paddock, rig.Paddock); now != leader {
		t.Fatalf("%s took over from %s", now, leader)
	}
	p := &probe{t: t, conn: paddock.Dial()}
	p.sendMalformedWrite()
	if code := p.receive().Code; code != proto.MarshallingError {
		t.Fatalf("Paddock answered %v", code)
	}
	create(t, p.conn, "/before", proto.Persistent) // So the leader has not seen that one.

	p.conn = leader.Dial()
	p.sendMalformedWrite()
	paddock.Await("it to refuse the proposal", func() error {
		if !strings.Contains(paddock.Output(), "does not fit this server's history") {
			return errors.New("it has not said so")
		}
		return nil
	})

	now := e.Swap(leader, rig.Paddock) // It starts on Apache's log.
	create(t, now.Dial(), "/before/after", proto.Persistent)
	wantSameTrees(t, e)
}
