package rig

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Settings are the lines of a zoo.cfg.
type Settings map[string]string

// Server is a Paddock or an Apache ZooKeeper. It keeps its port and directory
// from one start to the next.
type Server struct {
	*Process // The latest start's.
	// Addr is its client address, such as 127.0.0.1:23000.
	Addr string
	// ConfigFile is written from Settings at each start.
	ConfigFile string
	Settings   Settings
	// Env is added to the environment at each start.
	Env []string
	// Adapt, if it is set, may change the command of each start.
	Adapt func(*exec.Cmd)
	// ApacheRelease is read at each start of an Apache. It begins as [DefaultApache].
	ApacheRelease ApacheRelease

	t       testing.TB
	command func(*Server) *exec.Cmd
}

func newServer(t testing.TB, settings Settings, command func(*Server) *exec.Cmd) *Server {
	t.Helper()
	port, dir := testkit.ReservePort(t), t.TempDir()
	s := &Server{Addr: testkit.LoopbackAddress(port), ConfigFile: filepath.Join(dir, "zoo.cfg"), t: t, command: command}
	s.ApacheRelease = DefaultApache()
	s.Settings = Settings{"dataDir": filepath.Join(dir, "data"), "4lw.commands.whitelist": "*", "admin.enableServer": "false"}
	maps.Copy(s.Settings, settings)
	s.Settings["clientPortAddress"], s.Settings["clientPort"] = "127.0.0.1", strconv.Itoa(port)
	return s
}

// DataDir returns the dataDir setting, which is a fresh directory unless one was given.
func (s *Server) DataDir() string { return s.Settings["dataDir"] }

// Launch starts the server and does not wait for it.
func (s *Server) Launch() {
	s.t.Helper()
	cmd := s.command(s)
	if s.Adapt != nil {
		s.Adapt(cmd)
	}
	s.Process = s.run(cmd)
}

// run starts cmd with the server's current settings and environment.
func (s *Server) run(cmd *exec.Cmd) *Process {
	s.t.Helper()
	var config []byte
	for key, value := range s.Settings {
		config = fmt.Appendf(config, "%s=%s\n", key, value)
	}
	if err := os.WriteFile(s.ConfigFile, config, 0o600); err != nil {
		s.t.Fatal(err)
	}
	cmd.Env = append(os.Environ(), "JVMFLAGS=", "SERVER_JVMFLAGS=", "AWS_EC2_METADATA_DISABLED=true")
	cmd.Env = append(cmd.Env, s.Env...)
	return Start(s.t, cmd)
}

// probePatience is short because Apache 3.8.0, while it starts, can answer a word and never hang up.
const probePatience = 2 * time.Second

// AwaitServing waits until the server takes sessions. It uses no zxid.
func (s *Server) AwaitServing() {
	s.t.Helper()
	s.Await("the server to serve", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), probePatience)
		defer cancel()
		answer, err := client.Dialer{}.Ask(ctx, s.Addr, "srvr")
		if err == nil && !strings.Contains(answer, "Mode: ") {
			return fmt.Errorf("srvr says %q", answer)
		}
		return err
	})
}

// Start starts the server, which must not be running, and waits until it serves.
func (s *Server) Start() *Server {
	s.t.Helper()
	s.Launch()
	s.AwaitServing()
	return s
}

// Stop sends SIGTERM and returns the exit status, or -1 if a signal ended the server.
func (s *Server) Stop() int {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	_ = s.Wait() // The status says the same.
	return s.cmd.ProcessState.ExitCode()
}

// Wipe loses the machine: it kills the server and removes its directories.
func (s *Server) Wipe() {
	s.t.Helper()
	s.Kill()
	for _, dir := range s.dirs() {
		if err := os.RemoveAll(dir); err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *Server) dirs() []string {
	return slices.Compact([]string{s.DataDir(), cmp.Or(s.Settings["dataLogDir"], s.DataDir())})
}

// Files returns the paths that match pattern in version-2 of dataDir and dataLogDir.
func (s *Server) Files(pattern string) (paths []string) {
	s.t.Helper()
	for _, dir := range s.dirs() {
		matches, err := filepath.Glob(filepath.Join(dir, "version-2", pattern))
		if err != nil {
			s.t.Fatal(err)
		}
		paths = append(paths, matches...)
	}
	return paths
}

// Metric returns a value from the answer to mntr, such as that of zk_znode_count.
func (s *Server) Metric(name string) string {
	s.t.Helper()
	answer, err := client.FourLetterWord(s.Addr, "mntr")
	for line := range strings.Lines(answer) {
		if value, found := strings.CutPrefix(line, name+"\t"); found {
			return strings.TrimSpace(value)
		}
	}
	s.t.Fatalf("mntr lacks %s: %v\n%s", name, err, answer)
	return ""
}

// AwaitMetric waits until [Server.Metric] returns want.
func (s *Server) AwaitMetric(name, want string) {
	s.t.Helper()
	s.Await(name, func() error {
		if got := s.Metric(name); got != want {
			return fmt.Errorf("it is %s, not %s", got, want)
		}
		return nil
	})
}

// Dial opens a session with the longest timeout that the server allows. Its
// connection is dropped when the test ends.
func (s *Server) Dial() *client.Conn {
	s.t.Helper()
	const hourMs = 3_600_000
	conn, err := client.Dial(s.t.Context(), s.Addr, proto.ConnectRequest{TimeoutMs: hourMs})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	return conn
}
