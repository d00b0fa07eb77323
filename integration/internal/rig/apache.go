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
	jars := []string{"zookeeper", "slf4j-simple", "snappy-java"}
	if s.Settings["sslQuorum"] == "true" || s.Settings["secureClientPort"] != "" { // It needs Netty for either.
		jars = append(jars, "netty-handler", "netty-codec", "netty-transport", "netty-buffer", "netty-common")
	}
	if s.Settings["admin.enableServer"] == "true" {
		jars = append(jars, "servlet-api")
	}
	args := []string{
		"-Xmx1000m", "-cp", Classpath(s.t, jars...),
		"-Dzookeeper.admin.enableServer=false", "-Dzookeeper.jmx.log4j.disable=true",
	}
	for key, value := range s.Settings {
		// Apache prefixes "zookeeper." to each key of the file that it does not know.
		if prefix, _, _ := strings.Cut(key, "."); prefix == "zookeeper" || prefix == "jute" || prefix == "znode" || prefix == "java" {
			args = append(args, "-D"+key+"="+value)
		}
	}
	return exec.Command(Tool(s.t, "java"), append(args, "org.apache.zookeeper.server.quorum.QuorumPeerMain", s.ConfigFile)...)
}
