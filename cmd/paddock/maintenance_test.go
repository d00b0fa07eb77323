package main

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// members is three voters and an observer, of which each is a process.
type members struct {
	*shell
	port    int
	servers map[int]*process
}

// startMembers gives server 1 more settings.
func startMembers(t *testing.T, first ...string) members {
	m := members{newShell(t), testkit.ReservePorts(t, 12), map[int]*process{}}
	settings := []byte("tickTime=500\nsyncLimit=100\ninitLimit=100\nmaxSessionTimeout=600000\npreAllocSize=64\nmaxClientCnxns=0\n" +
		"4lw.commands.whitelist=srvr,mntr\n" + strings.TrimPrefix(withSuperuser, "-D") + "\ndataDir=unused\n")
	for i, role := range []string{"participant", "participant", "participant", "observer"} {
		settings = fmt.Appendf(settings, "server.%d=127.0.0.1:%d:%d:%s;%s\n", i+1, m.port+4+i, m.port+8+i, role, m.addr(i+1))
	}
	m.write("zoo.cfg", string(settings))
	for id := 1; id <= 4; id++ {
		m.servers[id], first = m.start(append([]string{"serve", "zoo.cfg", fmt.Sprint("-Dmyid=", id), fmt.Sprint("-DdataDir=data-", id)}, first...)...), nil
	}
	for _, server := range m.servers {
		server.addr()
	}
	return m
}

func (m members) addr(id int) string { return fmt.Sprint("127.0.0.1:", m.port+id-1) }

// asRoot completes a command line.
func (m members) asRoot(line string) []string {
	return append(strings.Fields(line), "--server", m.addr(4), "--timeout=90s", asSuperuser)
}

// roam keeps a session connected, to each of the members in turn. It returns a count of its connections.
func (m members) roam(ids ...int) *atomic.Int32 {
	var running sync.WaitGroup
	m.t.Cleanup(running.Wait)
	ctx, connections := m.t.Context(), new(atomic.Int32)
	first, err := client.Dial(ctx, m.addr(ids[0]), proto.ConnectRequest{TimeoutMs: 600_000})
	must(m.t, err)
	running.Go(func() {
		hello := first.Resume()
		for conn, next := first, 1; ctx.Err() == nil; next++ {
			if conn != nil {
				connections.Add(1)
				stop := context.AfterFunc(ctx, func() { conn.Close() })
				_, _ = conn.Receive() // Nothing comes but the end.
				stop()
				conn.Close()
			}
			conn, _ = client.Dial(ctx, m.addr(ids[next%len(ids)]), hello) // A drained member turns it away.
		}
	})
	return connections
}

func TestOperatorMovesTheLeadAndDrainsAMember(t *testing.T) {
	t.Parallel()
	m := startMembers(t)
	refuses := func(line string, reasons ...string) {
		t.Helper()
		wantText(t, m.fails(m.asRoot(line)...), reasons...)
	}
	for _, line := range []string{"leader transfer", "drain 1", "drain 1 --undo", "rebalance"} {
		wantText(t, m.fails(append(strings.Fields(line), "-c", "zoo.cfg", "--timeout=90s", "--auth=digest:root:guess")...), "only a superuser", "superDigest")
	}
	moved := m.roam(2, 3)
	m.succeeds(m.asRoot("leader transfer 1")...)
	wantText(t, m.succeeds(m.asRoot("leader transfer 1")...), "Server 1 leads already.")
	wantText(t, m.succeeds(m.asRoot("leader transfer 2")...), "Server 2 has taken the lead from server 1.")
	m.servers[1].awaitLog(`change of leader for a superuser" by="address=127.0.0.1 user=digest:root" to=2`)
	refuses("leader transfer 4", "is an observer")
	refuses("leader transfer 9", "there is no server 9; the members are server 1, server 2")
	if n := moved.Load(); n != 1 {
		t.Errorf("changes of leader made a client connect %d times", n)
	}

	wantText(t, m.succeeds(m.asRoot("drain 2 --over 1s --json")...), `"drained": true`, `"closed": 1`, `"leads": false`)
	wantText(t, m.fails("health", m.addr(2)), "not ready: it is drained")
	wantText(t, m.succeeds("health", "--live", m.addr(2)), "live, but not ready")
	wantText(t, m.ends(1, "status", "zoo.cfg"), m.addr(2)+": it is drained", "servers ready: 3 of 4")
	wantText(t, m.servers[2].word("mntr"), "zk_serving\t0\n", "zk_drained\t1\n")
	wantText(t, m.servers[2].word("srvr"), "Mode: follower\nNode count: ")
	m.awaitText("resumeSession", "log", "--data-dir=data-3", "--type=resumeSession")
	wantNoText(t, m.succeeds("log", "--data-dir=data-3"), "error")
	refuses("leader transfer 2", "paddock drain 2 --undo")

	m.succeeds(m.asRoot("drain 4")...)
	m.succeeds(m.asRoot("drain 1")...)
	refuses("drain 3", "no other member would take the clients of server 3")
	refuses("leader transfer", "no follower can take the lead")
	refuses("rebalance", "fewer than two")
	wantText(t, m.succeeds(m.asRoot("drain 2 --undo")...), "Server 2 takes clients.")
	wantText(t, m.succeeds("health", m.addr(2)), "ready")
	testkit.Await(t, "the leader to hear of that", func() error {
		if p := m.start(m.asRoot("leader transfer")...); p.cmd.Wait() != nil || !strings.Contains(p.stdout(), "Server 2 has taken the lead from server 3") {
			return fmt.Errorf("it says %s%s", p.stdout(), p.stderr())
		}
		return nil
	})

	m.servers[1].stop(syscall.SIGTERM, 0)
	refuses("drain 1", "server 1 does not serve")
	m.servers[2].stop(syscall.SIGKILL, killedBySignal)
	wantText(t, m.fails("leader", "transfer", "-c", "zoo.cfg", asSuperuser), "there is no quorum", "server 2: ")
}

func TestTransferThatAPriorityWouldUndoIsRefused(t *testing.T) {
	t.Parallel()
	m := startMembers(t, "-DleaderPriority=5")
	m.succeeds(m.asRoot("leader transfer 1")...)
	for _, line := range []string{"leader transfer 2", "leader transfer"} {
		wantText(t, m.fails(m.asRoot(line)...), "the lead would go back to server 1, whose leaderPriority of 5 is above the 0 of server 2")
	}
}

func TestRebalanceEvensOutTheClientsThatCanMove(t *testing.T) {
	t.Parallel()
	m := startMembers(t)
	m.succeeds(m.asRoot("drain 4")...)
	for range 12 {
		m.roam(1, 2, 3) // All go to the same member first, so one round is not enough.
	}
	var got health.Balance
	must(t, json.Unmarshal([]byte(m.succeeds(m.asRoot("rebalance --over 0s --json")...)), &got))
	for i, before := range []int{12, 0, 0} {
		if counts := got.Members[i]; *counts.Before != before || *counts.After != 4 {
			t.Errorf("server %d went from %d to %d", i+1, *counts.Before, *counts.After)
		}
	}
	if !got.IsEven || got.Rounds != 2 || got.Closed != 12 || !strings.Contains(got.Members[3].Problem, "drained") {
		t.Errorf("got %+v", got)
	}
	wantText(t, m.succeeds(m.asRoot("rebalance")...), "Left out server 4", "Closed 0 connections in 0 rounds. The members are even.")

	for range 12 {
		m.roam(3)
	}
	wantText(t, m.succeeds(m.asRoot("rebalance --over 0s")...), "not even: clients come back to the same members")
}

func TestPlannedWorkNeedsAnEnsembleAndClearArguments(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	addr := sh.serve(withSuperuser).addr()
	for line, want := range map[string]string{
		"leader transfer": "is a standalone server", "drain 1": "is a standalone server", "rebalance": "is a standalone server",
		"drain": "give one member's id", "drain 1 2": "give one member's id", "drain zk1:2181": "is no member's id",
		"drain 1 --over 30": "with its unit", "drain 1 --over=-1s": "from 0s to 1h", "leader transfer zoo.cfg": "--config",
	} {
		wantText(t, sh.fails(append(strings.Fields(line), "-s", addr, asSuperuser)...), want)
	}
	wantText(t, sh.fails("leader", "transfer", ""), "is no member's id")
	wantText(t, sh.fails("leader", "transfer", "--", "-1"), "is no member's id")
}

func TestPlannedWorkGoesOverTLSAndIsNotForAReplica(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("members that share a TLS port need several loopback addresses")
	}
	sh, port, ca := newShell(t), testkit.ReservePorts(t, 3), testkit.NewCA(t, "ca")
	settings := fmt.Appendf(nil, "tickTime=500\ninitLimit=100\nsyncLimit=100\ndataDir=unused\nsecureClientPort=%d\nquorum.auth.password=%s\n"+
		"ssl.keyStore.location=%s\nssl.trustStore.location=%s\n",
		port, strings.Repeat("x", 32), ca.Issue("zk", "127.0.0.1", "127.0.0.2").KeyStore(), ca.TrustStore())
	for id := 1; id <= 2; id++ {
		settings = fmt.Appendf(settings, "server.%d=127.0.0.%[1]d:%d:%d\n", id, port+1, port+2)
	}
	sh.write("zoo.cfg", string(settings))
	member := func(id int) *process {
		return sh.startMember("zoo.cfg", id, fmt.Sprint("-DsecureClientPortAddress=127.0.0.", id))
	}
	for _, p := range []*process{member(1), member(2)} {
		p.awaitLog("msg=serving")
	}
	wantText(t, sh.succeeds("drain", "2", "-c", "zoo.cfg", "--timeout=90s", "--json"), `"drained": true`, `"leads": false`)

	sh = newShell(t)
	sh.mkdir("bucket")
	sh.writeEnsemble("zoo.cfg", "bucket", 1)
	sh.startMember("zoo.cfg", 1).addr()
	wantText(t, sh.fails("drain", "1", "-s", sh.startReplica("zoo.cfg").addr(), "--timeout=90s"), "is a read replica")
}

func TestClusterPromptDoesPlannedWork(t *testing.T) {
	t.Parallel()
	sh, port := newShell(t), testkit.ReservePorts(t, clusterPorts)
	sh.stdin = strings.NewReader("lead 1\ndrain leader\nlead 1\nundrain 1\nrebalance\nquit\n")
	wantText(t, sh.succeeds("cluster", "--port", strconv.Itoa(port), "-DsyncLimit=100", "-DinitLimit=100"),
		"Server 1 is drained", "server 1 is drained, so it takes no lead", "Server 1 takes clients.", "The members are even.")
}
