//go:build interop

package integration

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/proto"
)

func TestKazooReadsWhileTheLeaderIsGone(t *testing.T) {
	e := rig.NewEnsemble(t, rig.Paddock, 2, rig.Settings{"readonlymode.enabled": "true", "4lw.commands.whitelist": "srvr"})
	follower, leader := e.Members[0], e.Members[1]
	leader.Kind = rig.Apache
	e.Start(e.Members...)
	e.KeepApacheAwake()
	create(t, follower.Dial(), "/kept", proto.Persistent)
	leader.Kill()

	program := rig.Start(t, exec.Command("/usr/bin/python3", filepath.Join("testdata", "clients", "kazoo_read_only.py"), follower.Addr))
	program.Await("kazoo to read", func() error {
		if !strings.Contains(program.Output(), "start the leader\n") {
			return errors.New("it has not")
		}
		return nil
	})
	e.Start(leader)
	if err := program.Wait(); err != nil {
		t.Fatal(err)
	}
}
