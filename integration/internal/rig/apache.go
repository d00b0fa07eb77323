package rig

import (
	"os"
	"os/exec"
	"path/filepath"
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
		"-Xmx1000m", "-cp", Classpath(s.t, jars...) + string(os.PathListSeparator) + ApacheLauncher(s.t),
		"-Dzookeeper.admin.enableServer=false", "-Dzookeeper.jmx.log4j.disable=true",
	}
	for key, value := range s.Settings {
		// Apache prefixes "zookeeper." to each key of the file that it does not know.
		if prefix, _, _ := strings.Cut(key, "."); prefix == "zookeeper" || prefix == "jute" || prefix == "znode" || prefix == "java" {
			args = append(args, "-D"+key+"="+value)
		}
	}
	return exec.Command(Tool(s.t, "java"), append(args, launcherClass, s.ConfigFile)...)
}

const launcherClass = "WakefulServer"

var launcherBuild build

// ApacheLauncher returns the folder of the class that starts Apache, which it compiles once a test run.
func ApacheLauncher(t testing.TB) string {
	t.Helper()
	root := Root(t)
	source := filepath.Join(root, "integration", "internal", "rig", "testdata", launcherClass+".java")
	// Test packages run side by side, and javac does not replace a file in one step.
	classes := filepath.Join(root, "bin", buildTag, "classes", filepath.Base(os.Args[0]))
	launcherBuild.run(t, exec.Command(Tool(t, "javac"), "-cp", Classpath(t, "zookeeper"), "-d", classes, source))
	return classes
}
