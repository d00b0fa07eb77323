//go:build interop

package integration

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestKazooAndJavaReadWhileTheLeaderIsGone(t *testing.T) {
	e := rig.NewEnsemble(t, rig.Paddock, 2, rig.Settings{"readonlymode.enabled": "true", "4lw.commands.whitelist": "srvr"})
	follower, leader := e.Members[0], e.Members[1]
	leader.Kind = rig.Apache
	e.Start(e.Members...)
	create(t, follower.Dial(), "/kept", proto.Persistent)
	leader.Kill()

	clients := filepath.Join("testdata", "clients")
	programs := []*rig.Process{
		rig.Start(t, exec.Command("/usr/bin/python3", filepath.Join(clients, "kazoo_read_only.py"), follower.Addr)),
		rig.Start(t, exec.Command(rig.Tool(t, "java"), "-cp", rig.Classpath(t, "zookeeper", "slf4j-simple"),
			filepath.Join(clients, "ReadOnlyChecks.java"), follower.Addr)),
	}
	for _, program := range programs {
		program.AwaitOutput("start the leader\n")
	}
	e.Start(leader)
	for _, program := range programs {
		if err := program.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}
