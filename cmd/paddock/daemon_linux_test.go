package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestServerOfApachesScriptBlocksAStartAndIsStopped(t *testing.T) {
	java := exec.Command("sh", "-c", "read line", "org.apache.zookeeper.server.quorum.QuorumPeerMain")
	input, err := java.StdinPipe()
	if err := errors.Join(err, java.Start()); err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	pidFile := filepath.Join(t.TempDir(), "pid")
	if err := os.WriteFile(pidFile, fmt.Append(nil, java.Process.Pid), 0o600); err != nil {
		t.Fatal(err)
	}
	testkit.Await(t, "the command line", func() error {
		if !isApache(java.Process.Pid) {
			return errors.New("not Apache's")
		}
		return nil
	})
	if err := startDaemon(exec.Command("false"), pidFile, time.Minute); !errors.Is(err, runningError{java.Process.Pid}) {
		t.Errorf("start: %v", err)
	}
	if err := stopDaemon(t.Context(), pidFile); err != nil {
		t.Fatal(err)
	}
	if err := java.Wait(); !strings.Contains(fmt.Sprint(err), "terminated") {
		t.Errorf("it ended with %v", err)
	}
}
