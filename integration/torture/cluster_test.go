//go:build torture && linux

package torture

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/greedy"
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func settings(tick time.Duration, durability string) rig.Settings {
	own := rig.Settings{
		"tickTime": fmt.Sprint(tick.Milliseconds()), "initLimit": "30", "syncLimit": "5",
		"minSessionTimeout": fmt.Sprint(briefSession.Milliseconds()), "maxSessionTimeout": fmt.Sprint(lastingSession.Milliseconds()),
		"maxClientCnxns": "0", "skipACL": "yes", "snapCount": "3000", "preAllocSize": "256",
		"bucket.durability": durability, "bucket.heartbeat": fmt.Sprint(heartbeat * tick),
		"bucket.shipInterval": "200ms", "bucket.minSnapshotInterval": "5s",
		"bucket.maxLoss": "20000h", // Two clocks can be 800 days apart.
	}
	maps.Copy(own, greedy.Settings())
	return own
}

// cluster is the servers, and all that can be broken around them.
type cluster struct {
	*rig.Ensemble
	t      *testing.T
	dir    string // It holds each server's log and disk, and outlives a failed run.
	apache []int
	isSync bool
	// tick sets the pace of servers, clients and faults alike. It is short, so a
	// busy machine brings elections of its own, which no check minds.
	tick         time.Duration
	network      *network
	bucket       *faultyBucket
	reconfigurer reconfigurer
	transfers    sync.WaitGroup
	rivals       *rivals
	greed        greed
	replica      *replica
	// operator is never started. Commands take its settings.
	operator *rig.Server
}

func startCluster(t *testing.T, dir string, apache []int, durability string) *cluster {
	c := &cluster{t: t, dir: dir, apache: apache, isSync: durability == "sync", network: newNetwork(t), tick: 100 * time.Millisecond}
	if len(apache) > 0 { // Or else a starved JVM, once behind, never catches up with a quorum of Paddocks.
		c.tick *= 5
	}
	own := settings(c.tick, durability)
	c.bucket, c.Ensemble = newFaultyBucket(t, c.tick), rig.NewEnsemble(t, rig.Paddock, serverCount, own)
	c.rivals = c.newRivals(own)
	for _, m := range c.Members {
		c.configure(m)
		m.Launch()
	}
	c.reconfigurer.addrs, c.operator = c.Addrs(), rig.NewPaddock(t, nil)
	c.bucket.attach(c.operator)
	c.startReplica(own)
	return c
}

func (c *cluster) path(m *rig.Member, suffix string) string {
	return filepath.Join(c.dir, fmt.Sprint("server-", m.ID, suffix))
}

// configure moves m from loopback to its own host.
func (c *cluster) configure(m *rig.Member) {
	m.Addr = net.JoinHostPort(host(m.ID), clientPort)
	m.Settings["clientPortAddress"], m.Settings["clientPort"], m.Settings["dataDir"] = host(m.ID), clientPort, c.path(m, "")
	m.Settings["reconfigEnabled"] = "true"
	for _, other := range c.Members {
		m.Settings[fmt.Sprint("server.", other.ID)] = peerAddress(other.ID, "participant")
	}
	if slices.Contains(c.apache, m.ID) {
		m.Kind = rig.Apache
		m.Settings["zookeeper.fastleader.minNotificationInterval"], m.Settings["zookeeper.fastleader.maxNotificationInterval"] = "100", "1000"
	} else {
		c.bucket.attach(m.Server)
		m.Env = append(m.Env, clock.OffsetFile+"="+c.path(m, ".clock"))
		c.setClock(m, 0)
	}
	c.newDisk(m)
	log, err := os.Create(c.path(m, ".log"))
	c.must(err)
	c.t.Cleanup(func() { log.Close() })
	m.Adapt = func(cmd *exec.Cmd) {
		cmd.Args = c.network.on(m.ID, cmd.Args)
		cmd.Path, cmd.Stdout, cmd.Stderr = cmd.Args[0], log, log
	}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) setClock(m *rig.Member, offset time.Duration) {
	c.must(os.WriteFile(c.path(m, ".clock.new"), []byte(offset.String()), 0o600))
	c.must(os.Rename(c.path(m, ".clock.new"), c.path(m, ".clock")))
}

// carryOut returns once the round is over, and all servers serve again.
func (c *cluster) carryOut(round faultRound) {
	c.prepareGreed(round)
	began := time.Now()
	for _, step := range round.Steps() {
		time.Sleep(time.Until(began.Add(step.When)))
		c.take(step)
	}
	c.settle()
	c.clearGreed(round)
}

// take begins or ends a fault.
func (c *cluster) take(step faultStep) {
	switch step.Kind {
	case faultKill, faultStop, faultPause, faultWipe, faultRollBack, faultClockJump:
		for _, id := range step.Targets {
			if step.Begins {
				c.harm(c.Members[id-1], step.fault)
			} else {
				c.revive(c.Members[id-1], step.fault)
			}
		}
	case faultTransfer:
		if step.Begins {
			c.transfer(step.fault)
		}
	case faultRemove, faultDemote:
		if step.Begins {
			c.reconfigurer.change(c.t.Context(), step.fault)
		}
	case faultRivalEmpty, faultRivalCopy:
		if step.Begins {
			c.startRival(step.fault)
		} else {
			c.endRival()
		}
	case faultBucketErrors, faultBucketNoReply, faultBucketHung, faultBucketLate, faultBucketTwice, faultVanishSome, faultVanishAll:
		c.bucket.take(step)
	case faultGreedy, faultGreedyAlone:
		c.greed.take(step)
	default:
		c.network.take(step)
	}
}

func (c *cluster) harm(m *rig.Member, f *fault) {
	if f.Kind == faultClockJump {
		c.setClock(m, f.Offset)
		return
	}
	switch c.wantRunning(m); f.Kind {
	case faultKill:
		m.Kill()
	case faultStop:
		m.Signal(syscall.SIGTERM)
	case faultPause:
		m.Pause()
		c.replica.Signal(syscall.SIGSTOP) // It may be paused already.
	case faultWipe:
		c.wipe(m)
	case faultRollBack:
		c.rollBack(m)
	}
}

func (c *cluster) revive(m *rig.Member, f *fault) {
	switch f.Kind {
	case faultPause:
		m.Resume()
		c.replica.Signal(syscall.SIGCONT)
	case faultKill, faultStop, faultWipe, faultRollBack:
		m.Kill() // A clean stop may be cut short.
		m.Launch()
	}
}

func (c *cluster) wantRunning(m *rig.Member) {
	if m.Exited() {
		c.t.Fatalf("%s has ended by itself: %v", m, m.Wait())
	}
}

// until waits for check to pass. It ends a test that has failed, or whose servers do not all run.
func (c *cluster) until(what string, check func() error) {
	c.t.Helper()
	testkit.Await(c.t, what, func() error {
		if c.t.Failed() {
			c.t.FailNow()
		}
		for _, m := range c.Members {
			c.wantRunning(m)
		}
		return check()
	})
}

// settle waits until all five are voters and serve, and returns the leader.
func (c *cluster) settle() (leader *rig.Member) {
	c.transfers.Wait()
	c.reconfigurer.changing.Wait()
	c.until("all servers to vote again", func() error { return c.reconfigurer.restore(c.t.Context()) })
	c.until("all servers to serve", func() error {
		leader = nil
		for _, m := range c.Members {
			switch status, err := m.Status(); {
			case err != nil:
				return err
			case status.Mode == "leader" && leader == nil:
				leader = m
			case status.Mode != "follower":
				return fmt.Errorf("%s is a %s", m, status.Mode)
			}
		}
		if leader == nil {
			return errors.New("none leads")
		}
		return nil
	})
	return leader
}
