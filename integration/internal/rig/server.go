package rig

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/client"
	"github.com/paddock-zk/paddock/internal/proto"
)

// Settings are the lines of a zoo.cfg.
type Settings map[string]string

// Server is a standalone Paddock or Apache ZooKeeper. It keeps its port and
// directory from one start to the next.
type Server struct {
	*Process // The latest start's.
	// Addr is its client address, such as 127.0.0.1:23000.
	Addr string
	// ConfigFile is written from Settings at each start.
	ConfigFile string
	Settings   Settings
	// Env is added to the environment at each start.
	Env []string

	t       testing.TB
	command func(*Server) *exec.Cmd
}

func newServer(t testing.TB, settings Settings, command func(*Server) *exec.Cmd) *Server {
	t.Helper()
	port, dir := Port(t), t.TempDir()
	s := &Server{Addr: loopback(port), ConfigFile: filepath.Join(dir, "zoo.cfg"), t: t, command: command}
	s.Settings = Settings{"dataDir": filepath.Join(dir, "data"), "4lw.commands.whitelist": "*"}
	maps.Copy(s.Settings, settings)
	s.Settings["clientPortAddress"], s.Settings["clientPort"] = "127.0.0.1", strconv.Itoa(port)
	return s
}

// DataDir returns the dataDir setting, which is a fresh directory unless one was given.
func (s *Server) DataDir() string { return s.Settings["dataDir"] }

// Launch starts the server and does not wait for it.
func (s *Server) Launch() {
	s.t.Helper()
	var config []byte
	for key, value := range s.Settings {
		config = fmt.Appendf(config, "%s=%s\n", key, value)
	}
	if err := os.WriteFile(s.ConfigFile, config, 0o600); err != nil {
		s.t.Fatal(err)
	}
	cmd := s.command(s)
	cmd.Env = append(os.Environ(), "JVMFLAGS=", "SERVER_JVMFLAGS=", "AWS_EC2_METADATA_DISABLED=true")
	cmd.Env = append(cmd.Env, s.Env...)
	s.Process = Start(s.t, cmd)
}

// AwaitServing waits until the server takes sessions. It uses no zxid.
func (s *Server) AwaitServing() {
	s.t.Helper()
	s.Await("the server to serve", func() error {
		answer, err := client.Word(s.Addr, "srvr")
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

// Restart stops the server, if it runs, and starts it again.
func (s *Server) Restart() {
	s.t.Helper()
	if !s.Exited() {
		s.Stop()
	}
	s.Start()
}

// Dial opens a session with the longest timeout that the server allows. Its
// connection is dropped when the test ends.
func (s *Server) Dial() *client.Conn {
	s.t.Helper()
	const hourMs = 3_600_000
	conn, err := client.Dial(s.t.Context(), s.Addr, proto.Hello{TimeoutMs: hourMs})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	return conn
}
