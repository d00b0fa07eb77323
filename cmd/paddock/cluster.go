package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func newClusterCommand() *cobra.Command {
	var c localCluster
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Run three local peers and a bucket, to try failovers and lost disks",
		Long: `Run three peers and a directory bucket on 127.0.0.1, to try failovers and lost
disks. Their files stay for the next run. Settings in the environment are ignored.

` + clusterCommands,
		Example: `  paddock cluster
  paddock cluster --port 22181 --dir /tmp/trial -DextendedTypesEnabled=true
  printf 'kill leader\nwipe all\nquit\n' | paddock cluster`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.out = cmd.OutOrStdout()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			return c.run(ctx, os.Stdin, term.IsTerminal(int(os.Stdin.Fd())))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.dir, "dir", "paddock-cluster", "keep the disks, logs and bucket in this `dir`")
	flags.IntVar(&c.firstPort, "port", 2181, fmt.Sprintf("take %d ports from this `port` on; the first three are for clients", clusterPorts))
	flags.StringArrayVarP(&c.definitions, "define", "D", nil, "give every peer a setting (`key=value`)")
	return cmd
}

const (
	clusterSize = 3
	// clusterPorts is how many a cluster takes, in a row.
	clusterPorts = 4 * clusterSize

	clusterLockName = "cluster.lock"
)

// Each kind has a port for each peer.
const (
	clientPorts = iota * clusterSize
	adminPorts
	quorumPorts
	electionPorts
)

// localCluster is three processes and a directory bucket, on loopback. What they store outlasts them.
type localCluster struct {
	dir         string
	firstPort   int
	definitions []string // More settings, as key=value.
	out         io.Writer

	peers []*localPeer
	// password makes a superuser of the prompt, and of each command that is given the cluster's zoo.cfg.
	password string
}

// run starts the peers, and runs each line of commands until quit or the end of
// ctx. The end of input is a quit only on a terminal.
func (c *localCluster) run(ctx context.Context, commands io.Reader, isTerminal bool) error {
	lock, err := c.claimDir()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := c.checkPorts(); err != nil {
		return err
	}
	var addrs []string
	for id := 1; id <= clusterSize; id++ {
		c.peers, addrs = append(c.peers, &localPeer{cluster: c, id: id}), append(addrs, c.addr(clientPorts, id))
	}
	if err := c.writeConfigs(); err != nil {
		return err
	}
	defer stopPeers(c.peers, syscall.SIGTERM)
	if err := startPeers(c.peers); err != nil {
		return err
	}
	fmt.Fprintf(c.out, "Clients  %s\nShell    paddock shell -s %[1]s\nAdmin    http://%s, and the next two ports\nConsole  http://%[2]s/console/\nFiles    %s\n\n",
		strings.Join(addrs, ","), c.addr(adminPorts, 1), c.dir)
	if err := c.settle(ctx); err != nil {
		return err
	}
	fmt.Fprint(c.out, "\n", clusterCommands, "\n")
	return c.runCommands(ctx, commands, isTerminal)
}

func (c *localCluster) addr(kind, id int) string {
	return hostPort("127.0.0.1", c.port(kind, id))
}

func (c *localCluster) port(kind, id int) int { return c.firstPort + kind + id - 1 }

func (c *localCluster) path(name string) string { return filepath.Join(c.dir, name) }

// claimDir refuses a directory that holds other files, since files in it are replaced and wiped.
func (c *localCluster) claimDir() (lock *flock.Flock, err error) {
	if c.dir, err = filepath.Abs(c.dir); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(c.dir) // If it cannot be read, it cannot be written either.
	if _, err := os.Stat(c.path(clusterLockName)); len(entries) > 0 && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds other files; name a new directory with --dir", c.dir)
	}
	if err := os.MkdirAll(c.dir, 0o750); err != nil {
		return nil, err
	}
	lock = flock.New(c.path(clusterLockName))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("a cluster is running in %s; stop it, or give another --dir and --port", c.dir))
	}
	return lock, nil
}

func (c *localCluster) checkPorts() error {
	if c.firstPort < 1 {
		return errors.New("--port must be above 0, since the peers have to know each other's")
	}
	for offset := range clusterPorts {
		listener, err := net.Listen("tcp", c.addr(offset, 1))
		if err != nil {
			return fmt.Errorf("%w; give --port the first of %d free ports", err, clusterPorts)
		}
		listener.Close()
	}
	return nil
}

// writeConfigs gives each peer a whole file, for the commands that take one. Peer 1's is zoo.cfg too.
func (c *localCluster) writeConfigs() error {
	c.password = rand.Text() + rand.Text()
	shared := []byte("# 'paddock cluster' writes this file at each start.\ntickTime=2000\ninitLimit=10\nsyncLimit=5\n" +
		"4lw.commands.whitelist=*\nadmin.serverAddress=127.0.0.1\nbucket.heartbeat=1s\nquorum.auth.password=" + c.password + "\n" +
		fmt.Sprintf("bucket.url=%s\n", &url.URL{Scheme: "file", Path: c.path("bucket")}))
	for id := 1; id <= clusterSize; id++ {
		shared = fmt.Appendf(shared, "server.%d=%s:%d;%s\n", id, c.addr(quorumPorts, id), c.port(electionPorts, id), c.addr(clientPorts, id))
	}
	write := func(file string, p *localPeer) error {
		own := strings.ReplaceAll(strings.Join(p.settings(), "\n"), `\`, `\\`)
		return os.WriteFile(file, fmt.Appendf(nil, "%s%s\n", shared, own), 0o600)
	}
	err := cmp.Or(os.MkdirAll(c.path("bucket"), 0o750), write(c.path("zoo.cfg"), c.peers[0]))
	for _, p := range c.peers {
		err = cmp.Or(err, write(p.configFile(), p))
	}
	return err
}
