package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// asCommand makes the test binary the paddock command, so that signals and exit statuses are real.
const asCommand = "TEST_AS_PADDOCK"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

// noAdminPort keeps a server that has a zoo.cfg off port 8080.
const noAdminPort = "-Dzookeeper.admin.enableServer=false"

// shell is a working directory and an environment.
type shell struct {
	t   *testing.T
	dir string
	env []string
	// stdin is what commands read. If it is nil, they meet its end at once.
	stdin io.Reader
	// stderr, if it is set, takes the commands' standard error, which the test then cannot read.
	stderr *os.File
	// program is a link to the command under another name, if it is set.
	program string
}

func newShell(t *testing.T) *shell {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &shell{t: t, dir: dir}
}

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shell) write(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shell) remove(name string) {
	s.t.Helper()
	if err := os.RemoveAll(s.path(name)); err != nil {
		s.t.Fatal(err)
	}
}

// process is a run of the command.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr func() string
}

func (s *shell) start(args ...string) *process {
	s.t.Helper()
	self, err := os.Executable()
	if err != nil {
		s.t.Fatal(err)
	}
	p := &process{t: s.t, cmd: exec.Command(cmp.Or(s.program, self), args...)}
	p.cmd.Dir, p.cmd.Stdin = s.dir, s.stdin
	p.cmd.Env = append([]string{asCommand + "=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1", "JVMFLAGS=" + noAdminPort}, s.env...)
	p.cmd.Stdout, p.stdout = capture(s.t)
	p.cmd.Stderr, p.stderr = capture(s.t)
	if s.stderr != nil {
		p.cmd.Stderr = s.stderr
	}
	if err := p.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // Both fail for a process that has been waited for.
		_ = p.cmd.Wait()
	})
	return p
}

// capture returns a file for a child's output, and a way to read it at any time.
func capture(t *testing.T) (*os.File, func() string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file, func() string {
		text, err := os.ReadFile(file.Name())
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
}

// serve starts a server on any free port, so that no test touches port 2181.
func (s *shell) serve(args ...string) *process {
	s.t.Helper()
	return s.start(append([]string{"serve", "-DclientPort=0", noAdminPort}, args...)...)
}

// succeeds runs a command and returns its standard output.
func (s *shell) succeeds(args ...string) string {
	s.t.Helper()
	p := s.start(args...)
	p.wantExit(0)
	return p.stdout()
}

// fails runs a command, which must print no result, and returns its standard error.
func (s *shell) fails(args ...string) string {
	s.t.Helper()
	p := s.start(args...)
	p.wantExit(1)
	if p.stdout() != "" {
		s.t.Errorf("a failed command printed %q", p.stdout())
	}
	return p.stderr()
}

// killedBySignal is the exit status of a process that did not exit by itself.
const killedBySignal = -1

func (p *process) wantExit(status int) {
	p.t.Helper()
	defer time.AfterFunc(testkit.Patience, func() { _ = p.cmd.Process.Kill() }).Stop()
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("%q ended with %v, want status %d:\n%s", p.cmd.Args[1:], err, status, p.stderr())
	}
}

func (p *process) stop(signal os.Signal, status int) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
	p.wantExit(status)
}

// awaitLog waits for the log to match pattern, and returns the match and its groups.
func (p *process) awaitLog(pattern string) (match []string) {
	p.t.Helper()
	testkit.Await(p.t, pattern, func() error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.stderr()); match == nil {
			return fmt.Errorf("the log says:\n%s", p.stderr())
		}
		return nil
	})
	return match
}

// addr waits until the server serves, and returns where.
func (p *process) addr() string {
	p.t.Helper()
	return p.awaitLog(`msg=serving address=(\S+) `)[1]
}

// do sends req in a new session, and fails the test unless the answer is OK.
func (p *process) do(req proto.Request) client.Reply {
	p.t.Helper()
	conn, err := client.Dial(p.t.Context(), p.addr(), proto.ConnectRequest{TimeoutMs: 60_000})
	if err != nil {
		p.t.Fatal(err)
	}
	defer conn.Close()
	reply, err := conn.Do(req)
	if err != nil || reply.Code != proto.OK {
		p.t.Fatalf("%+v: %v, %v", req, reply.Code, err)
	}
	return reply
}

func (p *process) create(path string) client.Reply {
	p.t.Helper()
	return p.do(proto.Request{Op: proto.OpCreate, Path: path, ACL: acl.Open.Entries()})
}

func (p *process) word(word string) string {
	p.t.Helper()
	answer, err := client.FourLetterWord(p.addr(), word)
	if err != nil {
		p.t.Fatal(err)
	}
	return answer
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (s *shell) mkdir(name string) {
	s.t.Helper()
	if err := os.MkdirAll(s.path(name), 0o750); err != nil {
		s.t.Fatal(err)
	}
}

// exits runs a command that may print a result before it fails.
func (s *shell) exits(status int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	p := s.start(args...)
	p.wantExit(status)
	return p.stdout(), p.stderr()
}

// awaitText repeats a command until it prints text.
func (s *shell) awaitText(text string, args ...string) {
	s.t.Helper()
	testkit.Await(s.t, text, func() error {
		if output := s.succeeds(args...); !strings.Contains(output, text) {
			return fmt.Errorf("%q prints:\n%s", args, output)
		}
		return nil
	})
}

func wantNoText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in:\n%s", part, text)
		}
	}
}

func (s *shell) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	must(s.t, err)
	return string(text)
}

// ends is exits, with both outputs as one.
func (s *shell) ends(status int, args ...string) string {
	s.t.Helper()
	stdout, stderr := s.exits(status, args...)
	return stdout + stderr
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}
