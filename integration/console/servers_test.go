package console

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

// paddock returns a command that sees none of this process's settings.
func paddock(t *testing.T, args ...string) *exec.Cmd {
	program, err := filepath.Abs("../../bin/paddock")
	check(t, err)
	cmd := exec.Command(program, args...)
	cmd.Env = new(rig.S3).Env()
	return cmd
}

// process is a paddock that runs until its test ends.
type process struct {
	t      *testing.T
	input  io.Writer
	output string // A file.
}

func start(t *testing.T, args ...string) process {
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	defer output.Close()
	cmd := paddock(t, args...)
	cmd.Stdout, cmd.Stderr = output, output
	input, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // It fails only if the process has gone.
		_ = cmd.Wait()
	})
	return process{t, input, output.Name()}
}

// awaitOutput returns the group of pattern's nth match.
func (p process) awaitOutput(pattern string, n int) (group string) {
	p.t.Helper()
	testkit.Await(p.t, "output that matches "+pattern, func() error {
		text, err := os.ReadFile(p.output)
		matches := regexp.MustCompile(pattern).FindAllSubmatch(text, -1)
		if len(matches) < n {
			return errors.Join(err, fmt.Errorf("it is %s", text))
		}
		group = string(matches[n-1][1])
		return nil
	})
	return group
}

// startServer starts a standalone one, and takes the console's address from its log.
func startServer(t *testing.T, settings ...string) (console, clients string) {
	port := testkit.ReservePort(t)
	p := start(t, append([]string{"serve", fmt.Sprint(port), t.TempDir(),
		"-DclientPortAddress=127.0.0.1", "-Dadmin.serverAddress=127.0.0.1", "-Dadmin.serverPort=0", "-DmaxSessionTimeout=600000"}, settings...)...)
	return p.awaitOutput(`console.* url=(\S+)\n`, 1), fmt.Sprint("127.0.0.1:", port)
}

type cluster struct {
	process
	dir, console string
	clients      []string
	prompts      int
}

func startCluster(t *testing.T, settings ...string) *cluster {
	const ports = 12
	c := &cluster{dir: t.TempDir()}
	c.process = start(t, append([]string{"cluster", "--dir", c.dir, "--port", fmt.Sprint(testkit.ReservePorts(t, ports)),
		"-DmaxSessionTimeout=600000", "-DinitLimit=100", "-DsyncLimit=100"}, settings...)...)
	c.console, c.clients = c.awaitOutput(`Console +(\S+)\n`, 1), strings.Split(c.awaitOutput(`Clients +(\S+)\n`, 1), ",")
	c.awaitPrompt()
	return c
}

func (c *cluster) awaitPrompt() {
	c.prompts++
	c.awaitOutput(`(cluster> )`, c.prompts)
}

func (c *cluster) do(command string) {
	_, err := fmt.Fprintln(c.input, command)
	check(c.t, err)
	c.awaitPrompt()
}

// run runs a command on the cluster's settings.
func (c *cluster) run(args ...string) {
	cmd := paddock(c.t, append(args, "--config", filepath.Join(c.dir, "zoo.cfg"))...)
	cmd.Dir = c.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%v: %s", err, output)
	}
}

type client struct {
	*zk.Conn
	t *testing.T
}

func connect(t *testing.T, addr string, dialers ...zk.Dialer) client {
	conn, _, err := zk.Connect([]string{addr}, 10*time.Minute, zk.WithDialer(append(dialers, net.DialTimeout)[0]), zk.WithLogger(log.New(io.Discard, "", 0)))
	check(t, err)
	t.Cleanup(conn.Close)
	testkit.Await(t, "a session", func() error {
		_, _, err := conn.Exists("/")
		return err
	})
	return client{conn, t}
}

var open = zk.WorldACL(zk.PermAll)

// create returns the zxid.
func (c client) create(path, data string, flags int32, acl []zk.ACL) string {
	c.t.Helper()
	_, err := c.Create(path, []byte(data), flags, acl)
	check(c.t, err)
	return fmt.Sprintf("%#x", c.watch(path).Czxid)
}

func (c client) watch(path string) *zk.Stat {
	c.t.Helper()
	_, stat, _, err := c.ExistsW(path)
	check(c.t, err)
	return stat
}

func (c client) createChildren(parent string, count int) {
	c.t.Helper()
	const batch = 1000
	for first := 0; first < count; first += batch {
		var creates []any
		for i := first; i < min(first+batch, count); i++ {
			creates = append(creates, &zk.CreateRequest{Path: fmt.Sprintf("%s/item-%06d", parent, i), Data: []byte("queued"), Acl: open})
		}
		_, err := c.Multi(creates...)
		check(c.t, err)
	}
}
