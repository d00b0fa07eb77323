//go:build interop

package speed

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// cluster is one server or an ensemble, of one kind.
type cluster struct {
	b        *testing.B
	kind     rig.Kind
	servers  []*rig.Server
	ensemble *rig.Ensemble // Nil for one server.

	// If they are set, loads go only to these addresses, and open their sessions so.
	entrances []string
	dial      func(ctx context.Context, addr string) (*client.Conn, error)
}

// newCluster returns servers that are not yet started. Paddock ships to a directory.
func newCluster(b *testing.B, kind rig.Kind, servers int) *cluster {
	// The timing is that of Apache's sample file. Sessions may be idle while a large case is set up.
	settings := rig.Settings{"tickTime": "2000", "initLimit": "10", "syncLimit": "5", "maxClientCnxns": "0", "maxSessionTimeout": "600000"}
	if kind == rig.Paddock {
		settings["bucket.url"] = "file://" + b.TempDir()
		maps.Copy(settings, extraSettings())
	}
	c := &cluster{b: b, kind: kind}
	switch {
	case servers > 1:
		c.ensemble = rig.NewEnsemble(b, kind, servers, settings)
		for _, m := range c.ensemble.Members {
			c.add(m.Server)
		}
	case kind == rig.Apache:
		c.add(rig.NewApache(b, settings))
	default:
		c.add(rig.NewPaddock(b, settings))
	}
	return c
}

func (c *cluster) add(s *rig.Server) {
	c.servers = append(c.servers, s)
	if c.isProfiled() {
		s.Settings["pprof.enabled"], s.Settings["pprof.httpPort"] = "true", strconv.Itoa(testkit.ReservePort(c.b))
	}
}

func extraSettings() rig.Settings {
	settings := rig.Settings{}
	for setting := range strings.FieldsFuncSeq(*extraFlag, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(setting, "=")
		settings[key] = value
	}
	return settings
}

func (c *cluster) start() *cluster {
	if c.ensemble == nil {
		c.first().Start()
		return c
	}
	c.ensemble.Start(c.ensemble.Members...)
	return c
}

func (c *cluster) first() *rig.Server { return c.servers[0] }

func (c *cluster) addrs() (addrs []string) {
	for _, s := range c.servers {
		addrs = append(addrs, s.Addr)
	}
	return addrs
}

// awaitShipped proves that a bucket is in use, and keeps one row's backlog out of the next.
func (c *cluster) awaitShipped() {
	c.b.Helper()
	if c.first().Settings["bucket.url"] == "" {
		return
	}
	conn := c.first().Dial()
	defer conn.Close()
	committed := do(c.b, conn, proto.Request{Op: proto.OpExists, Path: "/"}).Zxid
	testkit.Await(c.b, "the bucket to catch up", func() error {
		for _, s := range c.servers {
			if s.Metric("zk_bucket_state") == "shipping" && metric(c.b, s, "zk_bucket_zxid") >= committed {
				return nil
			}
		}
		return fmt.Errorf("no server has shipped %#x", committed)
	})
}

func (c *cluster) residentBytes() float64 { return float64(c.processStatus().VmRSS) }

func (c *cluster) processStatus() procfs.ProcStatus {
	c.b.Helper()
	process, err := procfs.NewProc(c.first().Pid())
	must(c.b, err)
	status, err := process.NewStatus()
	must(c.b, err)
	return status
}

// cpuSeconds returns the CPU time that the servers have used, together.
func (c *cluster) cpuSeconds() (total float64) {
	c.b.Helper()
	for _, s := range c.servers {
		process, err := procfs.NewProc(s.Pid())
		must(c.b, err)
		stat, err := process.Stat()
		must(c.b, err)
		total += stat.CPUTime()
	}
	return total
}

func metric(b *testing.B, s *rig.Server, name string) int64 {
	b.Helper()
	value, err := strconv.ParseInt(s.Metric(name), 10, 64)
	must(b, err)
	return value
}

func do(b *testing.B, conn *client.Conn, req proto.Request) client.Reply {
	b.Helper()
	reply, err := conn.Do(req)
	if err != nil || reply.Code != proto.OK {
		b.Fatalf("opcode %d on %s: %v, %v", req.Op, req.Path, reply.Code, err)
	}
	return reply
}
