package rig

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// ApacheRelease is a version of Apache ZooKeeper.
type ApacheRelease string

// The releases that "make tools" installs.
const (
	Apache39 ApacheRelease = "3.9.4" // From Solr's jars.
	Apache38 ApacheRelease = "3.8.0" // Debian's.
)

// DefaultApache returns the release that servers run unless a test chooses. The variable APACHE_RELEASE sets it.
func DefaultApache() ApacheRelease {
	return cmp.Or(ApacheRelease(os.Getenv("APACHE_RELEASE")), Apache39)
}

// NewApache returns an Apache ZooKeeper, not yet started.
func NewApache(t testing.TB, settings Settings) *Server {
	t.Helper()
	return newServer(t, settings, apacheCommand)
}

func apacheCommand(s *Server) *exec.Cmd {
	var classpath, mainClass string
	switch s.ApacheRelease {
	case Apache39:
		classpath, mainClass = classpathOf39(s), "org.apache.zookeeper.server.quorum.QuorumPeerMain"
	case Apache38:
		classpath, mainClass = classpathOf38(s), launcherClass
	default:
		s.t.Fatalf("there is no Apache %s here: set APACHE_RELEASE to %s or %s", s.ApacheRelease, Apache39, Apache38)
	}
	args := []string{"-Xmx1000m", "-cp", classpath, "-Dzookeeper.admin.enableServer=false", "-Dzookeeper.jmx.log4j.disable=true"}
	for key, value := range s.Settings {
		// Apache prefixes "zookeeper." to each key of the file that it does not know.
		if prefix, _, _ := strings.Cut(key, "."); prefix == "zookeeper" || prefix == "jute" || prefix == "znode" || prefix == "java" {
			args = append(args, "-D"+key+"="+value)
		}
	}
	return exec.Command(Tool(s.t, "java"), append(args, mainClass, s.ConfigFile)...)
}

// classpathOf39 takes the logger from Debian, so that both releases log alike, and Jetty, since Solr's is too new.
func classpathOf39(s *Server) string {
	debian := []string{"slf4j-api", "slf4j-simple"}
	if s.Settings["admin.enableServer"] == "true" {
		debian = append(debian, "servlet-api", "jetty9-http", "jetty9-io", "jetty9-security", "jetty9-server", "jetty9-servlet",
			"jetty9-util", "jackson-annotations", "jackson-core", "jackson-databind")
	}
	folder := filepath.Join(Root(s.t), ".tools/zookeeper-3.9/libexec/apache-solr/server/solr-webapp/webapp/WEB-INF/lib")
	jars := []string{Classpath(s.t, debian...)}
	for _, name := range []string{"zookeeper-*" + string(Apache39), "metrics-core-*", "snappy-java-*", "commons-io-*", "netty-*"} {
		matches, _ := filepath.Glob(filepath.Join(folder, name+".jar"))
		if len(matches) == 0 {
			s.t.Fatalf("%s has no %s.jar: run make tools", folder, name)
		}
		jars = append(jars, matches...)
	}
	return strings.Join(jars, string(os.PathListSeparator))
}

func classpathOf38(s *Server) string {
	jars := []string{"zookeeper", "slf4j-simple", "snappy-java"}
	if s.Settings["sslQuorum"] == "true" || s.Settings["secureClientPort"] != "" { // It needs Netty for either.
		jars = append(jars, "netty-handler", "netty-codec", "netty-transport", "netty-buffer", "netty-common")
	}
	if s.Settings["admin.enableServer"] == "true" {
		jars = append(jars, "servlet-api")
	}
	return Classpath(s.t, jars...) + string(os.PathListSeparator) + ApacheLauncher(s.t)
}

const launcherClass = "WakefulServer"

var launcherBuild build

// ApacheLauncher returns the folder of the class that starts Apache 3.8.0, which it compiles once a test run.
func ApacheLauncher(t testing.TB) string {
	t.Helper()
	root := Root(t)
	source := filepath.Join(root, "integration", "internal", "rig", "testdata", launcherClass+".java")
	// Test packages run side by side, and javac does not replace a file in one step.
	classes := filepath.Join(root, "bin", buildTag, "classes", filepath.Base(os.Args[0]))
	launcherBuild.run(t, exec.Command(Tool(t, "javac"), "-cp", Classpath(t, "zookeeper"), "-d", classes, source))
	return classes
}
