package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

func TestShellScriptStopsWithTheStatusOfItsFailure(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	addr := sh.serve().addr()
	sh.stdin = strings.NewReader("\ufeff# A comment.\r\ncreate /a 'one two'\r\n\r\nget /absent\r\ndelete /a\r\n")
	wantText(t, sh.ends(4, "shell", "--timeout=90s", "-s", addr), "line 4: /absent")
	wantText(t, sh.succeeds("shell", "--timeout=90s", "-s", addr, "get", "-s", "/a"), "one two\ncZxid")
	wantText(t, sh.succeeds("shell", "--timeout=90s", "-s", addr+"/a", "get", "/"), "one two")
	wantText(t, sh.succeeds("shell", "-waitforconnection", "-server", addr, "-timeout", "90000", "get", "/a"), "one two")
	wantText(t, sh.ends(2, "shell", "-client-configuration", "client.properties", "ls", "/"), "unknown flag: --client-configuration")
}

func TestZkCliFlagsAreRespelledUpToTheCommand(t *testing.T) {
	for typed, want := range map[string]string{
		"shell -waitforconnection -timeout 5000 -r": "shell --wait=5000ms --session-timeout 5000ms -r",
		"shell -timeout 5s -server zk1":             "shell --session-timeout 5s --server zk1",
		"shell -waitforconnection -timeout":         "shell --wait=30s --session-timeout",
		"shell set /a -- -server":                   "shell set /a -- -server",
		"status -timeout 5":                         "status -timeout 5",
	} {
		if got := strings.Join(respellZkCliFlags(strings.Fields(typed)), " "); got != want {
			t.Errorf("%q gives %q, want %q", typed, got, want)
		}
	}
}

func TestShellStatusAndHealthSpeakTLS(t *testing.T) {
	t.Parallel()
	sh, ca := newShell(t), testkit.NewCA(t, "ca")
	trust := "-Dssl.trustStore.location=" + ca.TrustStore()
	sh.write("zoo.cfg", fmt.Sprintf("dataDir=data\nsecureClientPortAddress=127.0.0.1\nsecureClientPort=%d\nssl.keyStore.location=%s\n",
		testkit.ReservePort(t), ca.Issue("server", "127.0.0.1").KeyStore()))
	addr := sh.start("serve", "zoo.cfg", trust).addr()
	wantText(t, sh.succeeds("shell", "--timeout=90s", "-s", addr, "--tls", trust, "-Dssl.keyStore.location="+ca.Issue("ann").KeyStore(),
		"--auth", "digest:bob:secret", "whoami"), "x509: CN=ann", "digest: bob")
	wantText(t, sh.ends(3, "shell", "-s", addr, "ls", "/"), "--tls")
	wantText(t, sh.succeeds("health", "--timeout=90s", "zoo.cfg", trust), "ready")
	wantText(t, sh.succeeds("status", "--timeout=90s", "zoo.cfg", trust), "standalone")
}

func TestShellLogsInBySASL(t *testing.T) {
	t.Parallel()
	sh, file := newShell(t), "-Djava.security.auth.login.config=jaas.conf"
	sh.write("jaas.conf", fmt.Sprintf(`Server { %s user_ann="secret"; };
		Client { %[1]s username="ann" password="secret"; };
		Wrong { %[1]s username="ann" password="a guess"; };`, "org.apache.zookeeper.server.auth.DigestLoginModule required"))
	addr := sh.serve(file).addr()
	whoAmI := func(section string) []string {
		return []string{"shell", "--timeout=90s", "-s", addr, file, "--sasl", section, "whoami"}
	}
	wantText(t, sh.succeeds(whoAmI("Client")...), "sasl: ann")
	wantText(t, sh.ends(6, whoAmI("Wrong")...), "SASL login")
	wantText(t, sh.fails(whoAmI("Absent")...), `no section "Absent"`)
}

func TestShellReadsFromAMemberWithoutAQuorumOnlyIfAsked(t *testing.T) {
	t.Parallel()
	sh, cfg := newShell(t), "readonlymode.enabled=true\ntickTime=50\ninitLimit=1200\nsyncLimit=1200\nmaxSessionTimeout=600000\n"
	for id := 1; id <= 2; id++ {
		cfg += fmt.Sprintf("server.%d=127.0.0.1:%d:%d;127.0.0.1:%d\n", id, testkit.ReservePort(t), testkit.ReservePort(t), testkit.ReservePort(t))
	}
	sh.write("zoo.cfg", cfg)
	left, lost := sh.start("serve", "zoo.cfg", "-Dmyid=1", "-DdataDir=1"), sh.start("serve", "zoo.cfg", "-Dmyid=2", "-DdataDir=2")
	addr := left.addr()
	left.create("/kept")
	lost.stop(syscall.SIGKILL, killedBySignal)
	testkit.Await(t, "read-only mode", func() error {
		if answer, err := client.FourLetterWord(addr, "srvr"); !strings.Contains(answer, "Mode: read-only") {
			return errors.Join(err, fmt.Errorf("srvr says %q", answer))
		}
		return nil
	})
	wantText(t, sh.ends(3, "shell", "--timeout=90s", "-s", addr, "ls", "/"), "no server gave a session")
	wantText(t, sh.succeeds("shell", "--timeout=90s", "-s", addr, "-r", "ls", "/"), "kept")
	wantText(t, sh.fails("shell", "--timeout=90s", "-s", addr, "-r", "create", "/a"), "only reads")
}

func TestShellOnATerminal(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	server := sh.serve()
	self, err := os.Executable()
	must(t, err)
	p := &process{t: t, cmd: exec.Command(self, "shell", "--timeout=90s", "-s", server.addr())}
	p.cmd.Env = []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1", "HOME=" + sh.dir}
	terminal, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 50, Cols: 200})
	must(t, err)
	defer terminal.Close()
	screen, shown := capture(t)
	p.stderr = shown
	go io.Copy(screen, terminal) //nolint:errcheck // It ends with the terminal.

	read := 0
	press := func(keys, want string) {
		t.Helper()
		_, err := terminal.WriteString(keys)
		must(t, err)
		testkit.Await(t, want, func() error {
			i := strings.Index(shown()[read:], want)
			if i < 0 {
				return fmt.Errorf("the screen has %q", shown()[read:])
			}
			read += i + len(want)
			return nil
		})
	}
	press("", "> ")
	press("cre\t/application\r", "Created /application")
	press("set -b /ap\t G10wO3gH\rget /ap\t\r", `"\x1b]0;x\a"`)
	press("\x1b[A\r", `"\x1b]0;x\a"`)
	press("printwatches off\rwatch /application\r", "Ctrl-C stops")
	server.create("/application/new")
	press("", "NodeCreated /application/new")
	press("\x03", "> ")
	press("abandoned\x03ls /ap\t\r", "[new]")
	press("create '/my app'\rcreate '/my app/child'\rls /my\t\r", "[child]")
	press("\x04", "")
	p.wantExit(0)
	if strings.Contains(shown(), "\x1b]") {
		t.Errorf("an escape got through: %q", shown())
	}
}
