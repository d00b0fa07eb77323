//go:build soak

package server_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/quorum"
	"github.com/paddock-zk/paddock/server/internal/status"
)

var soakFor = flag.Duration("soak", time.Minute, "how long to churn, after the warm-up")

const (
	soakSamples = 40
	soakClients = 12
	soakValue   = 2 << 10
)

// resource is something that may swing, as the disk does between purges, but must not climb.
type resource struct {
	name    string
	slack   int64
	measure func() int64
	samples []int64
}

// climb compares the low points of the run's second quarter and its last. A leak raises those.
func (r *resource) climb() (early, late int64, err error) {
	quarter := len(r.samples) / 4
	early, late = slices.Min(r.samples[quarter:2*quarter]), slices.Min(r.samples[3*quarter:])
	if late > early+r.slack {
		err = fmt.Errorf("%s climbed from %d to %d: %v", r.name, early, late, r.samples)
	}
	return early, late, err
}

func TestSoakTellsALeakFromASawtooth(t *testing.T) {
	for leak, wantFlat := range map[int64]bool{0: true, 1: false} {
		r := resource{slack: 10}
		for i := range int64(soakSamples) {
			r.samples = append(r.samples, 1000+i%5*100+i*leak)
		}
		if _, _, err := r.climb(); (err == nil) != wantFlat {
			t.Errorf("with a leak of %d: %v", leak, err)
		}
	}
}

func TestSoakLeavesGoroutinesDescriptorsHeapAndDiskFlat(t *testing.T) {
	all, bucket := newEnsemble(t, 3, 0, settings{
		"snapCount": "2000", "maxClientCnxns": "0", "bucket.shipInterval": "200ms", "bucket.heartbeat": "1s",
	}), t.TempDir()
	for _, p := range all { // The rig's own log and list of bucket calls would grow.
		p.config.Logger, p.config.Bucket = nil, dirstore.Open(bucket)
	}
	all.start()
	resources := []*resource{
		{name: "goroutines", slack: 10, measure: func() int64 { return int64(runtime.NumGoroutine()) }},
		{name: "descriptors", slack: 10, measure: func() int64 { return int64(all[0].gauge("open_file_descriptor_count")) }},
		{name: "heap bytes", slack: 4 << 20, measure: liveHeap},
		{name: "disk bytes", slack: 8 << 20, measure: func() (total int64) {
			for _, p := range all {
				total += status.Size(vfs.OS(p.epochPath("")))
			}
			return total
		}},
	}

	sessions := 0
	for ; sessions*soakValue < quorum.WindowBytes; sessions += soakClients { // Each member keeps that much by design.
		all.churn()
	}
	for began, i := time.Now(), 1; i <= soakSamples; i++ {
		for ; time.Since(began) < *soakFor*time.Duration(i)/soakSamples; sessions += soakClients {
			all.churn()
		}
		for _, p := range all {
			p.awaitGauge("global_sessions", 0, 0)
			p.awaitGauge("watch_count", 0, 0)
		}
		for _, r := range resources {
			r.samples = append(r.samples, r.measure())
		}
	}
	t.Logf("%d sessions came and went", sessions)
	for _, r := range resources {
		early, late, err := r.climb()
		if t.Logf("%s: %d early, %d late", r.name, early, late); err != nil {
			t.Error(err)
		}
	}
	if left := all.agree(); len(left) != 1 {
		t.Errorf("%d znodes are left, want the root alone", len(left))
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // It empties the pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// churn runs some sessions side by side. Every third is abandoned, to expire.
func (ps peers) churn() {
	var clients errgroup.Group
	for i := range soakClients {
		clients.Go(func() error { return ps[rand.IntN(len(ps))].visit(i%3 == 0) })
	}
	if err := clients.Wait(); err != nil {
		ps[0].t.Fatal(err)
	}
}

// visit uses a path, an ACL and an identity that no other session has.
func (p *peer) visit(abandons bool) error {
	conn, err := client.Dial(p.t.Context(), p.Addr(), proto.ConnectRequest{TimeoutMs: 60_000})
	if err != nil {
		return err
	}
	defer conn.Close()
	path := fmt.Sprintf("/%x", conn.Handshake.Session)
	own := []acl.Entry{{Perms: acl.All, Scheme: "auth"}}
	requests := []proto.Request{
		proveDigest(path),
		{Op: proto.OpCreate, Path: path, Mode: proto.Ephemeral, ACL: own},
		watchData(path), watchTree(path), watchTree(path + "/never"), {Op: proto.OpGetChildren, Path: path, Watch: true},
		setData(path, strings.Repeat("x", soakValue)),
		{Op: proto.OpSetACL, Path: path, ACL: append(own, acl.Anyone(acl.Read))},
	}
	if !abandons {
		requests = append(requests, proto.Request{Op: proto.OpCloseSession})
	}
	replies, err := conn.DoAll(requests)
	for _, reply := range replies {
		if reply.Code != proto.OK {
			err = errors.Join(err, fmt.Errorf("request %d of session %s: %v", reply.Xid, path, reply.Code))
		}
	}
	if abandons {
		brief := conn.Resume()
		brief.TimeoutMs = 1
		if last, err := client.Dial(p.t.Context(), p.Addr(), brief); err == nil { // It may expire even as it connects.
			last.Close()
		}
	}
	return err
}
