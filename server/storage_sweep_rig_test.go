package server_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

var powerCuts = flag.Int("cuts", 0, "seeded power cuts at each step of a sweep; 0 is the quick sweep, which takes a sample")

// sample returns all of items in the full sweep, and n that are evenly spread in the quick one.
func sample[T any](items []T, n int) (some []T) {
	if *powerCuts > 0 || len(items) <= n {
		return items
	}
	for i := range n {
		some = append(some, items[(2*i+1)*len(items)/(2*n)])
	}
	return some
}

// onFaultyDisk gives a machine an empty disk in memory.
func (m *machine) onFaultyDisk() *faultfs.Disk {
	disk := faultfs.New()
	m.versionDir().check(errors.Join(
		vfs.Disk(disk.Dir).MakeDirs(m.config.DataDir),
		vfs.Disk(disk.Dir).MakeDirs(m.logRoot()),
	))
	m.openDir = disk.Dir
	return disk
}

func (m *machine) logRoot() string {
	if root := m.config.Settings["dataLogDir"]; root != "" {
		return root
	}
	return m.config.DataDir
}

func (m *machine) logsOn(disk *faultfs.Disk) versionDir {
	return versionDir{disk.Dir(filepath.Join(m.logRoot(), "version-2")), m.t}
}

func (m *machine) snapshotsOn(disk *faultfs.Disk) versionDir {
	return versionDir{disk.Dir(filepath.Join(m.config.DataDir, "version-2")), m.t}
}

// openStopped opens the directories without a server.
func (m *machine) openStopped(disk *faultfs.Disk) (*storage.Dir, error) {
	return m.openStoppedOn(disk.Dir)
}

func (m *machine) openStoppedOn(disk vfs.Disk) (*storage.Dir, error) {
	cfg := &config.Config{Storage: config.Storage{DataDir: m.config.DataDir, LogDir: m.logRoot()}}
	return storage.Open(cfg, disk, new(metrics.Registry), slog.New(slog.DiscardHandler))
}

// ledger writes numbered znodes, and counts those that were acknowledged.
type ledger struct{ acked atomic.Int64 }

// entry spans sectors, so that a power cut can tear it.
func entry(i int64) (path, data string) {
	return fmt.Sprint("/entry-", i), strings.Repeat(fmt.Sprint(i, "."), 300)
}

// write sends count entries at once.
func (l *ledger) write(conn *client.Conn, count int64) error {
	var batch []proto.Request
	for i := range count {
		batch = append(batch, create(entry(l.acked.Load()+i)))
	}
	err := conn.Send(batch...)
	for ; err == nil && count > 0; count-- {
		var reply client.Reply
		if reply, err = conn.Receive(); err == nil && reply.Code != proto.OK {
			return fmt.Errorf("a create got %v", reply.Code)
		} else if err == nil {
			l.acked.Add(1)
		}
	}
	return err
}

// checkEntries wants those that were acknowledged, and after them any others but no hole.
func checkEntries(nodes map[string]client.Node, acked int64) error {
	var found int64
	for path := range nodes {
		if strings.HasPrefix(path, "/entry-") {
			found++
		}
	}
	for i := range max(found, acked) {
		if path, data := entry(i); string(nodes[path].Data) != data {
			return fmt.Errorf("%s is lost or wrong, with %d entries acknowledged", path, acked)
		}
	}
	return nil
}

// crash is a disk as it was just before a step, and what had been promised by then.
type crash struct {
	when  string
	disk  *faultfs.Disk
	acked int64
}

// recording keeps a crash for every step that a disk takes, whatever those are.
type recording struct {
	mu      sync.Mutex
	crashes []crash
}

// record begins a recording. Steps for which skipsSync holds do not sync.
func record(disk *faultfs.Disk, acked *atomic.Int64, skipsSync func(faultfs.Step) bool) (end func() []crash) {
	var r recording
	keep := func(when string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.crashes = append(r.crashes, crash{when: fmt.Sprintf("step %d (%s)", len(r.crashes), when), acked: acked.Load(), disk: disk.Kill()})
	}
	disk.Before(func(step faultfs.Step) error {
		if keep(step.String()); skipsSync != nil && skipsSync(step) {
			return faultfs.ErrSkipSync
		}
		return nil
	})
	return func() []crash {
		disk.Before(nil)
		keep("the end")
		return r.crashes
	}
}

// outcomes returns what each crash can leave: by a kill, by the loss of all that
// was not synced, and by seeded losses of parts of it.
func outcomes(crashes []crash) (all []crash) {
	for i, c := range crashes {
		all = append(all, crash{"a kill at " + c.when, c.disk.Kill(), c.acked})
		for n := range max(*powerCuts, 1) + 1 {
			seed := uint64(n * (i*1000 + 1))
			all = append(all, crash{fmt.Sprintf("power cut %d at %s", seed, c.when), c.disk.PowerCut(seed), c.acked})
		}
	}
	return all
}

// sweep reports the first crash that fails a check.
func sweep(t *testing.T, crashes []crash, check func(crash) error) {
	t.Helper()
	if err := firstFailure(crashes, check); err != nil {
		t.Fatal(err)
	}
	t.Logf("checked %d crashes", len(crashes))
}

func firstFailure(crashes []crash, check func(crash) error) error {
	for _, c := range crashes {
		left := c.disk.Kill()
		if err := check(c); err != nil {
			return fmt.Errorf("after %s: %w\nthe crash left %v", c.when, err, filesOn(left, "/"))
		}
	}
	return nil
}

func filesOn(disk *faultfs.Disk, root string) (files []string) {
	_ = fs.WalkDir(disk.Dir(root), ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() {
			files = append(files, filepath.Join(filepath.Base(filepath.Dir(path)), entry.Name()))
		}
		return nil
	})
	return files
}

// expectSteps fails unless the crashes fell in each of the kinds of work that a sweep is for.
func expectSteps(t *testing.T, crashes []crash, kinds ...[2]string) {
	t.Helper()
next:
	for _, kind := range kinds {
		for _, c := range crashes {
			if strings.Contains(c.when, "("+kind[0]+" /") && strings.Contains(c.when, "/"+kind[1]) {
				continue next
			}
		}
		t.Errorf("no step was to %s %s", kind[0], kind[1])
	}
}

// serveOn starts a standalone server on a disk, gives use a session, and stops it.
func (m *machine) serveOn(disk *faultfs.Disk, use func(*client.Conn) error) error {
	ctx, cancel := context.WithTimeout(m.t.Context(), testkit.Patience)
	defer cancel()
	quiet := m.config
	quiet.Logger = nil
	s, err := server.StartOn(ctx, quiet, disk.Dir)
	if err != nil {
		return err
	}
	conn, err := client.Dial(ctx, s.Addr(), proto.ConnectRequest{TimeoutMs: 3_600_000})
	if err == nil {
		err = errors.Join(use(conn), conn.Close())
	}
	return errors.Join(err, s.Close())
}

func walk(conn *client.Conn) (map[string]client.Node, error) {
	nodes, err := conn.Walk("/")
	maps.DeleteFunc(nodes, func(path string, _ client.Node) bool { return strings.HasPrefix(path, "/zookeeper") })
	return nodes, err
}

func (m *machine) servesOn(disk *faultfs.Disk, want map[string]client.Node) error {
	return m.serveOn(disk, func(conn *client.Conn) error {
		got, err := walk(conn)
		if diff := cmp.Diff(want, got); err == nil && diff != "" {
			return fmt.Errorf("tree (-want +got):\n%s", diff)
		}
		return err
	})
}

// restartsWhole checks that a standalone server starts with all that it acknowledged,
// and that what it then serves and takes outlasts a power cut.
func (m *machine) restartsWhole(c crash) error {
	var served map[string]client.Node
	var cut *faultfs.Disk
	err := m.serveOn(c.disk, func(conn *client.Conn) (err error) {
		if _, err := conn.Do(create("/after", "")); err != nil {
			return err
		}
		cut = c.disk.PowerCut(0)
		if served, err = walk(conn); err != nil {
			return err
		}
		return checkEntries(served, c.acked)
	})
	if err != nil {
		return err
	}
	if err := m.servesOn(cut, served); err != nil {
		return fmt.Errorf("after a restart and a power cut: %w", err)
	}
	return nil
}
