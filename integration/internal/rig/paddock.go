package rig

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// NewPaddock returns a "paddock serve", not yet started.
func NewPaddock(t testing.TB, settings Settings) *Server {
	t.Helper()
	return newServer(t, settings, paddockCommand)
}

func paddockCommand(s *Server) *exec.Cmd {
	return exec.Command(PaddockBinary(s.t), "serve", s.ConfigFile)
}

// NewLastRelease is [NewPaddock] for the release that an upgrade must work from.
func NewLastRelease(t testing.TB, settings Settings) *Server {
	t.Helper()
	return newServer(t, settings, lastReleaseCommand)
}

func lastReleaseCommand(s *Server) *exec.Cmd {
	return exec.Command(LastReleaseBinary(s.t), "serve", s.ConfigFile)
}

// NewPaddock returns a "paddock serve", not yet started, that ships to a new bucket in m.
func (m *S3) NewPaddock(t testing.TB, settings Settings) *Server {
	t.Helper()
	s := NewPaddock(t, settings)
	m.Attach(m.NewBucket(t), s)
	return s
}

// Attach makes s ship to a prefix in one of m's buckets, from its next start.
func (m *S3) Attach(bucket string, s *Server) {
	s.Settings["bucket.url"], s.Settings["bucket.endpoint"] = "s3://"+bucket+"/some/prefix", m.Endpoint
	s.Env = m.Env()
}

// Command runs paddock with the server's settings and environment, and returns all that it printed.
func (s *Server) Command(args ...string) (string, error) {
	s.t.Helper()
	return s.commandOf(PaddockBinary(s.t), args)
}

// LastReleaseCommand is [Server.Command] with the last release.
func (s *Server) LastReleaseCommand(args ...string) (string, error) {
	s.t.Helper()
	return s.commandOf(LastReleaseBinary(s.t), args)
}

func (s *Server) commandOf(binary string, args []string) (string, error) {
	s.t.Helper()
	p := s.run(exec.Command(binary, append(args, "--config", s.ConfigFile)...))
	err := p.Wait()
	return p.Output(), err
}

// Embed makes s a program that embeds the server, from its next start. Its bucket must be a directory.
func (s *Server) Embed() {
	s.t.Helper()
	binary := embedderBuild.program(s.t, "./integration/internal/rig/testdata/embedder")
	s.command = func(s *Server) *exec.Cmd { return exec.Command(binary, s.ConfigFile) }
}

var paddockBuild, embedderBuild build

// PaddockBinary returns the path of the paddock command, which it builds once a test run.
func PaddockBinary(t testing.TB) string {
	t.Helper()
	return paddockBuild.program(t, "./cmd/paddock")
}

// LastReleaseCommit is the one that upgrades are tested from.
const LastReleaseCommit = "82f7982"

var lastReleaseBuild build

// LastReleaseBinary builds the last release from the repository's history.
func LastReleaseBinary(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Root(t), "bin", "release")
	const script = `set -eo pipefail
		git cat-file -e "$1" || { echo "this clone lacks the last release: run git fetch --unshallow"; exit 1; }
		source=$(mktemp -d); trap 'rm -r "$source"' EXIT
		git archive "$1" | tar -x -C "$source"
		go build -C "$source" -o "$2/paddock" ./cmd/paddock`
	cmd := exec.Command("bash", "-c", script, "build", LastReleaseCommit, dir)
	cmd.Dir = Root(t)
	lastReleaseBuild.run(t, cmd)
	return filepath.Join(dir, "paddock")
}
