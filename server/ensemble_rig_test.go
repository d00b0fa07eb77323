package server_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// peer is a member's machine. It has a bucket only after shipTo.
type peer struct {
	*shippingMachine
	tap *logTap
}

// peers is some or all of an ensemble.
type peers []*peer

// newEnsemble returns stopped members, with ids from 1: the voters, then the observers.
func newEnsemble(t *testing.T, voters, observers int, extra settings) (ps peers) {
	// The limits are long, and a stop hands nothing over, so that only a test's own faults end a term or begin an epoch.
	shared := settings{
		"tickTime": "50", "initLimit": "1000", "syncLimit": "1000", "maxSessionTimeout": "3600000", "drainTime": "0",
		"standaloneEnabled": "false", "bucket.shipInterval": "5ms", "bucket.heartbeat": "25ms",
	}
	for i := range voters + observers {
		role := "participant"
		if i >= voters {
			role = "observer"
		}
		shared[fmt.Sprint("server.", i+1)] = fmt.Sprintf("127.0.0.1:%d:%d:%s;127.0.0.1:%d",
			testkit.ReservePort(t), testkit.ReservePort(t), role, testkit.ReservePort(t))
	}
	maps.Copy(shared, extra)
	for i := range voters + observers {
		p := &peer{&shippingMachine{machine: newMachine(t, shared)}, &logTap{t: t}}
		p.config.Settings["myid"] = strconv.Itoa(i + 1)
		p.openDir = func(path string) vfs.Dir { return tappedDir{vfs.OS(path), p.tap} }
		ps = append(ps, p)
	}
	return ps
}

// drainsToStop gives members the default way to stop.
var drainsToStop = settings{"drainTime": "2s"}

// startTrio returns three voters that serve.
func startTrio(t *testing.T, extra settings) (leader, a, b *peer) {
	t.Helper()
	leader, followers := newEnsemble(t, 3, 0, extra).start().roles()
	return leader, followers[0], followers[1]
}

func (ps peers) shipTo(b testBucket) peers {
	for _, p := range ps {
		p.shipTo(b)
	}
	return ps
}

// copyDisks returns a copy of each stopped member's data directory.
func (ps peers) copyDisks(b testBucket) (dirs []string) {
	for _, p := range ps {
		dirs = append(dirs, p.copyOfDisk(b, nil).config.DataDir)
	}
	return dirs
}

// start starts the members, and waits until they all serve.
func (ps peers) start() peers {
	ps[0].t.Helper()
	for _, p := range ps {
		p.start()
	}
	return ps.awaitServing()
}

func (ps peers) awaitServing() peers {
	ps[0].t.Helper()
	for _, p := range ps {
		ctx, cancel := context.WithTimeout(p.t.Context(), testkit.Patience)
		err := p.AwaitServing(ctx)
		if cancel(); err != nil {
			p.t.Fatal(err)
		}
	}
	return ps
}

func (ps peers) stop() {
	ps[0].t.Helper()
	for _, p := range ps {
		p.stop()
	}
}

func (ps peers) without(gone ...*peer) peers {
	return slices.DeleteFunc(slices.Clone(ps), func(p *peer) bool { return slices.Contains(gone, p) })
}

// roles waits until one of the members leads all the others.
func (ps peers) roles() (leader *peer, learners peers) {
	ps[0].t.Helper()
	testkit.Await(ps[0].t, "a leader of them all", func() error {
		leader = nil
		for _, p := range ps {
			switch answer := p.word("mntr"); {
			case !strings.Contains(answer, "- broadcast"):
				return fmt.Errorf("server %s says %q", p.config.Settings["myid"], answer)
			case strings.Contains(answer, "zk_server_state\tleader"):
				leader = p
			}
		}
		if leader == nil {
			return errors.New("none leads")
		}
		return nil
	})
	return leader, ps.without(leader)
}

var syncRequest = proto.Request{Op: proto.OpSync, Path: "/"}

// agree checks that the members hold one tree, and returns it.
func (ps peers) agree() (tree map[string]client.Node) {
	ps[0].t.Helper()
	for i, p := range ps {
		s := p.dial()
		s.do(syncRequest)
		if i == 0 {
			tree = s.tree()
		} else if diff := cmp.Diff(tree, s.tree()); diff != "" {
			p.t.Fatalf("server %s differs (-first +its):\n%s", p.config.Settings["myid"], diff)
		}
		if n := p.gauge("digest_mismatches_count"); n > 0 {
			p.t.Fatalf("server %s met %d wrong digests", p.config.Settings["myid"], n)
		}
	}
	return tree
}

// expectSyncedBy checks how the member last caught up with a leader.
func (p *peer) expectSyncedBy(mode string) {
	p.t.Helper()
	log := p.log.String()
	line, _, _ := strings.Cut(log[max(strings.LastIndex(log, "synced with the leader"), 0):], "\n")
	if !strings.Contains(line, "mode="+mode) {
		p.t.Fatalf("got %q, want a sync by %s", line, mode)
	}
}

func (p *peer) awaitNotServing() {
	p.t.Helper()
	testkit.Await(p.t, "the server to stop serving", func() error {
		if answer := p.word("isro"); answer != "null" {
			return fmt.Errorf("isro says %q", answer)
		}
		return nil
	})
}
