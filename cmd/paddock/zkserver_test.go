package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

const usualPIDFile = "data/zookeeper_server.pid"

// newInstallation lays out bin/zkServer.sh and conf/zoo.cfg, and returns the client address too.
func newInstallation(t *testing.T) (*shell, string) {
	sh, port := newShell(t), testkit.ReservePort(t)
	self, err := os.Executable()
	must(t, err)
	sh.program = sh.path("bin/zkServer.sh")
	must(t, os.Mkdir(sh.path("bin"), 0o700), os.Mkdir(sh.path("conf"), 0o700), os.Symlink(self, sh.program))
	sh.write("conf/zoo.cfg", fmt.Sprintf("dataDir=data\nclientPort=%d\nclientPortAddress=127.0.0.1\n"+
		"admin.enableServer=false\n4lw.commands.whitelist=conf\n", port))
	return sh, fmt.Sprint("127.0.0.1:", port)
}

// startDaemon runs a command that leaves a server behind, which ends with the test.
func (s *shell) startDaemon(pidFile string, args ...string) (*os.Process, string) {
	s.t.Helper()
	out := s.succeeds(args...)
	pid, err := strconv.Atoi(s.read(pidFile))
	must(s.t, err)
	server, err := os.FindProcess(pid)
	must(s.t, err)
	s.t.Cleanup(func() { _ = server.Kill() }) // It may have been stopped.
	return server, out
}

func TestScriptRunsAServersLife(t *testing.T) {
	sh, _ := newInstallation(t)
	wantText(t, sh.ends(1, "status"), "Error contacting service. It is probably not running.\n")
	first, out := sh.startDaemon(usualPIDFile, "start")
	wantText(t, out, "Starting zookeeper ... STARTED\n")
	wantText(t, sh.ends(0, "status"), "Using config: "+sh.path("conf/zoo.cfg"), "Client address: 127.0.0.1.", "\nMode: standalone\n")
	wantText(t, sh.ends(1, "start"), fmt.Sprintf("already running as process %d.\n", first.Pid))

	second, out := sh.startDaemon(usualPIDFile, "restart")
	wantText(t, out, "Stopping zookeeper ... STOPPED\nStarting zookeeper ... STARTED\n")
	if second.Pid == first.Pid {
		t.Error("the restart kept the process")
	}

	sh.write("conf/zoo.cfg", sh.read("conf/zoo.cfg")+"java.security.auth.login.config=absent.jaas\n")
	wantText(t, sh.fails("restart"), "not restarting", "absent.jaas")
	sh.write("conf/zoo.cfg", sh.read("conf/zoo.cfg")+"tickTime=soon\n")
	wantText(t, sh.fails("restart"), "not restarting", "tickTime")
	wantText(t, sh.succeeds("stop"), "STOPPED")
	wantText(t, sh.succeeds("stop"), "no zookeeper to stop (could not find file "+usualPIDFile)
	host, _ := os.Hostname()
	if log := sh.read("logs/zookeeper--server-" + host + ".out"); strings.Count(log, "msg=stopping") != 2 {
		t.Error(log)
	}
}

func TestScriptTakesItsVariablesAndEnvFiles(t *testing.T) {
	sh, addr := newInstallation(t)
	must(t, os.Rename(sh.path("conf"), sh.path("my conf")), os.Rename(sh.path("my conf/zoo.cfg"), sh.path("my conf/other.cfg")))
	sh.env = []string{"ZOOCFG=other.cfg", "ZOOPIDFILE=run/zk.pid", "ZOO_LOG_FILE=server.log"}
	sh.write("my conf/zookeeper-env.sh", "export JAVA_HOME=$(dirname /usr/bin)\nZOO_LOG_DIR=\"$ZOOCFGDIR/log\"\n")
	sh.write("my conf/java.env", "JVMFLAGS=\"$JVMFLAGS -Xmx1g -Dzookeeper.maxClientCnxns=7\"\n")
	wantText(t, sh.succeeds("--config", "my conf", "print-cmd"), " serve ", "'"+sh.path("my conf/other.cfg")+"' >> ")
	sh.startDaemon("run/zk.pid", "--config", "my conf", "start")
	conf, err := client.FourLetterWord(addr, "conf")
	must(t, err)
	wantText(t, conf, "maxClientCnxns=7\n")
	wantText(t, sh.succeeds("--config", "my conf", "stop"), "STOPPED")
	wantText(t, sh.read("my conf/log/server.log"), "msg=serving")
}

func TestScriptServesFromAnImagesVariables(t *testing.T) {
	sh, addr := newInstallation(t)
	sh.remove("conf")
	wantText(t, sh.fails("start-foreground"), "conf/zoo.cfg")
	sh.env = []string{
		"ZOO_DATA_DIR=data", "ZOO_DATA_LOG_DIR=log", "ZOO_ADMINSERVER_ENABLED=false",
		"ZOO_SERVERS=server.1=localhost:2888:3888;" + addr, "PADDOCK_4LW_COMMANDS_WHITELIST=conf",
	}
	server := sh.start("start-foreground")
	wantText(t, server.word("conf"), "tickTime=2000\n", "log/version-2\n")
	wantText(t, server.stderr(), "bucket=none")
	wantText(t, sh.succeeds("status"), "Mode: standalone")
	server.stop(syscall.SIGTERM, 0)
}

func TestScriptSaysWhyAStartFailed(t *testing.T) {
	sh, addr := newInstallation(t)
	for _, off := range []string{"ZOO_DATADIR_AUTOCREATE=-Dzookeeper.datadir.autocreate=false", "ZOO_DATADIR_AUTOCREATE_DISABLE=1"} {
		sh.env = []string{off}
		wantText(t, sh.ends(1, "start"), "FAILED TO START", "data is missing")
	}
	sh.env = nil
	taken, err := net.Listen("tcp", addr)
	must(t, err)
	defer taken.Close()
	wantText(t, sh.ends(1, "start"), "FAILED TO START", "address already in use")
	if config.Exists(sh.path(usualPIDFile)) {
		t.Error("the pid file stayed")
	}
}

func TestScriptIsNotFooledByAStalePIDFile(t *testing.T) {
	sh, _ := newInstallation(t)
	bystander := exec.Command("sleep", "600")
	must(t, bystander.Start(), os.Mkdir(sh.path("data"), 0o700))
	defer func() {
		must(t, bystander.Process.Kill())
		wantText(t, fmt.Sprint(bystander.Wait()), "killed") // By this test, and not by a SIGTERM.
	}()
	sh.write(usualPIDFile, strconv.Itoa(bystander.Process.Pid))
	wantText(t, sh.succeeds("stop"), "no zookeeper to stop")
	sh.write(usualPIDFile, strconv.Itoa(bystander.Process.Pid))
	sh.startDaemon(usualPIDFile, "start")
	wantText(t, sh.succeeds("stop"), "STOPPED")
}

func TestScriptVersionAndUsage(t *testing.T) {
	sh, _ := newInstallation(t)
	wantText(t, sh.succeeds("version"), "Apache ZooKeeper, version 3.9.5-paddock ")
	wantText(t, sh.fails(), "usage: zkServer.sh")
	wantText(t, sh.fails("stat"), `"stat"`, "status")
}
