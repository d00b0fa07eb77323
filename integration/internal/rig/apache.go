package rig

import (
	"os/exec"
	"strings"
	"testing"
)

// NewApache returns Debian's Apache ZooKeeper, not yet started.
func NewApache(t testing.TB, settings Settings) *Server {
	t.Helper()
	return newServer(t, settings, apacheCommand)
}

func apacheCommand(s *Server) *exec.Cmd {
	args := []string{
		"-Xmx1000m", "-cp", Classpath(s.t, "zookeeper", "slf4j-simple", "snappy-java"),
		"-Dzookeeper.admin.enableServer=false", "-Dzookeeper.jmx.log4j.disable=true",
	}
	for key, value := range s.Settings {
		// Apache prefixes "zookeeper." to each key of the file that it does not know.
		if prefix, _, _ := strings.Cut(key, "."); prefix == "zookeeper" || prefix == "jute" || prefix == "znode" {
			args = append(args, "-D"+key+"="+value)
		}
	}
	return exec.Command(Tool(s.t, "java"), append(args, "org.apache.zookeeper.server.quorum.QuorumPeerMain", s.ConfigFile)...)
}
