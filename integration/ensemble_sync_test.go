//go:build interop

package integration

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// An observer makes no quorum with its leader, so its syncs depend on the followers.
func TestEnsembleConfirmsASyncWithAQuorum(t *testing.T) {
	t.Parallel()
	for name, kinds := range map[string]struct{ leader, followers rig.Kind }{
		"Apache follows Paddock": {rig.Paddock, rig.Apache},
		"Apache leads Paddock":   {rig.Apache, rig.Paddock},
	} {
		t.Run(name, func(t *testing.T) {
			e := rig.NewEnsemble(t, kinds.leader, 2, rig.Settings{"syncLimit": "1000", "tickTime": "2000"})
			observer := e.AddObserver(rig.Paddock)
			apacheObserver := e.AddObserver(rig.Apache)
			e.Members[0].Kind = kinds.followers
			leader, follower := e.Start(e.Members...), e.Members[0]
			if leader == follower {
				t.Fatalf("%s leads, though its id is the lower", leader)
			}
			create(t, follower.Dial(), "/a", proto.Persistent)
			conn, sync := observer.Dial(), proto.Request{Op: proto.OpSync, Path: "/"}
			for i := range 20 {
				data := fmt.Append(nil, i)
				mustDo(t, follower.Dial(), proto.Request{Op: proto.OpSetData, Path: "/a", Data: data, Version: proto.AnyVersion})
				mustDo(t, conn, sync)
				if got := mustDo(t, conn, proto.Request{Op: proto.OpGetData, Path: "/a"}).Data; string(got) != string(data) {
					t.Fatalf("read %s after a sync, want %s", got, data)
				}
			}

			wantSyncsAndWritesAnsweredInTurn(t, apacheObserver.Dial())

			follower.Pause()
			patience := conn.Timeout
			conn.Timeout = 300 * time.Millisecond // Time for a wrong answer to show itself.
			if reply, err := conn.Do(sync); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("without a quorum, a sync got %v, %v", reply.Code, err)
			}
			conn.Timeout = patience
			follower.Resume()
			if reply, err := conn.Receive(); err != nil || reply.Code != proto.OK {
				t.Fatalf("with the quorum back, the sync got %v, %v", reply.Code, err)
			}
			wantSameTrees(t, e)
		})
	}
}

// An Apache learner would never answer a write whose commit overtook the sync before it.
func wantSyncsAndWritesAnsweredInTurn(t *testing.T, conn *client.Conn) {
	t.Helper()
	burst := slices.Repeat([]proto.Request{{Op: proto.OpSync, Path: "/"}, {Op: proto.OpSetData, Path: "/a", Version: proto.AnyVersion}}, 50)
	if err := conn.Send(burst...); err != nil {
		t.Fatal(err)
	}
	for i := range burst {
		if reply, err := conn.Receive(); err != nil || reply.Code != proto.OK {
			t.Fatalf("request %d got %v, %v", i, reply.Code, err)
		}
	}
}
