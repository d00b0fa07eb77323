//go:build interop

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

const (
	python = "/usr/bin/python3" // Only Debian's own sees Debian's kazoo.
	zkCli  = "/usr/share/zookeeper/bin/zkCli.sh"
)

// startForClients starts a Paddock whose sessions outlast a restart, and whose containers soon go.
func startForClients(t *testing.T) *rig.Server {
	t.Helper()
	return rig.NewPaddock(t, rig.Settings{
		"extendedTypesEnabled":            "true",
		"enforceQuota":                    "true",
		"znode.container.checkIntervalMs": "100",
	}).Start()
}

// runClient runs a program that checks a new server, given as its last argument.
// The program asks once for a crash and a restart.
func runClient(t *testing.T, name string, args ...string) {
	t.Helper()
	server := startForClients(t)
	runThroughRestart(t, server, exec.Command(name, append(args, server.Addr)...))
}

func runThroughRestart(t *testing.T, server *rig.Server, cmd *exec.Cmd) {
	t.Helper()
	program := rig.Start(t, cmd)
	program.AwaitOutput("restart the server\n")
	server.Kill()
	server.Start()
	if err := program.Wait(); err != nil {
		t.Fatal(err)
	}
}

func runJavaClient(t *testing.T, class string, jars ...string) {
	t.Helper()
	command := compileJavaClient(t, class, jars...)
	runClient(t, command[0], command[1:]...)
}

// compileJavaClient returns the command that runs it.
func compileJavaClient(t *testing.T, class string, jars ...string) []string {
	t.Helper()
	classes := t.TempDir()
	classpath := rig.Classpath(t, append(jars, "zookeeper", "slf4j-simple")...) + string(os.PathListSeparator) + classes
	sources := filepath.Join("testdata", "clients")
	compile := exec.Command(rig.Tool(t, "javac"), "-cp", classpath, "-sourcepath", sources, "-d", classes, filepath.Join(sources, class+".java"))
	if err := rig.Start(t, compile).Wait(); err != nil {
		t.Fatal(err)
	}
	return []string{rig.Tool(t, "java"), "-cp", classpath, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", class}
}

func TestKazoo(t *testing.T) {
	if output, err := exec.Command(python, "-c", "import kazoo").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s: run make tools", err, output)
	}
	runClient(t, python, filepath.Join("testdata", "clients", "kazoo_checks.py"))
}

func TestJavaClient(t *testing.T) { runJavaClient(t, "JavaClientChecks") }

func TestCurator(t *testing.T) { runJavaClient(t, "CuratorChecks", "curator-recipes") }

func TestZkCli(t *testing.T) {
	if _, err := os.Stat(zkCli); err != nil {
		t.Fatalf("%v: run make tools", err)
	}
	script := []struct{ command, prints string }{
		{"create /app hello", "Created /app"},
		{"create /app again", "Node already exists: /app"},
		{"create -s /app/job- x", "Created /app/job-0000000000"},
		{"create -e /app/live", "Created /app/live"},
		{"create -c /app/box", "Created /app/box"},
		{"create -t 600000 /app/brief", "Created /app/brief"},
		{"ls /app", "[box, brief, job-0000000000, live]"},
		{"getEphemerals /app", "[/app/live]"},
		{"set -v 0 /app world", ""},
		{"set -v 0 /app late", "version No is not valid : /app"},
		{"get -s /app", "world\n"},
		{"stat /app", "cversion = 4\ndataVersion = 1\naclVersion = 0\nephemeralOwner = 0x0\ndataLength = 5\nnumChildren = 4\n"},
		{"delete /app", "Node not empty: /app"},
		{"setquota -N 5 /app", ""},
		{"listquota /app", "Output stat for /app count=5,bytes=6"},
		{"create /app/more", "Quota has exceeded : /app/more"},
		{"delquota /app", ""},
		{"create /app/more", "Created /app/more"},
		{"addauth digest ann:secret", ""},
		{"whoami", "digest: ann"},
		{"setAcl /app/more auth::rw", ""},
		{"getAcl /app/more", "'digest,'ann:x\n: rw"},
		{"create /app/more/child", "Insufficient permission : /app/more/child"},
		{"delete /app/more", ""},
		{"sync /app", "Sync is OK"},
		{"deleteall /app", ""},
		{"get /app", "Node does not exist: /app"},
	}
	var commands strings.Builder
	for _, line := range script {
		commands.WriteString(line.command + "\n")
	}
	cmd := exec.Command(zkCli, "-server", startForClients(t).Addr, "-waitforconnection")
	cmd.Stdin = strings.NewReader(commands.String() + "ls /\nquit\n")
	cli := rig.Start(t, cmd)
	if err := cli.Wait(); err != nil {
		t.Fatal(err)
	}
	rest := cli.Output()
	for _, line := range script {
		var found bool
		if _, rest, found = strings.Cut(rest, line.prints); !found {
			t.Fatalf("%q did not print %q", line.command, line.prints)
		}
	}
}
