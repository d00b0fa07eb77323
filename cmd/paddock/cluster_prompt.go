package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/health"
)

// clusterCommands is the help of a running cluster's prompt.
const clusterCommands = `Commands, where PEERS is any of 1, 2, 3, leader and all:
  status         show the table again, as Enter does
  kill PEERS     end them as a crash would
  stop PEERS     end them cleanly
  start PEERS    start them on their disks
  restart PEERS  stop them, and start them
  wipe PEERS     kill them, delete their disks, and start them empty
  lead PEER      pass the lead to it
  drain PEERS    send their clients to the others
  undrain PEERS  let them take clients again
  rebalance      even out the connections
  quit           stop the cluster and keep its files, as Ctrl-C does`

const (
	// answerTime is how long a peer may take to answer.
	answerTime = 5 * time.Second
	// settleTime is how long a command waits for the peers to serve.
	settleTime = 90 * time.Second
	// twoPeersTime is how long it waits for two. They may never serve, as when one of them is empty.
	twoPeersTime = 5 * time.Second
)

var peerCommands = map[string]func([]*localPeer) error{
	"kill":    stopWith(syscall.SIGKILL),
	"stop":    stopWith(syscall.SIGTERM),
	"restart": func(peers []*localPeer) error { stopPeers(peers, syscall.SIGTERM); return startPeers(peers) },
	"start":   startPeers,
	"wipe":    wipePeers,
}

var plannedCommands = map[string]func(context.Context, health.Maintenance, int64) (outcome, error){
	"lead": func(ctx context.Context, w health.Maintenance, id int64) (outcome, error) {
		return w.TransferLead(ctx, id)
	},
	"drain": func(ctx context.Context, w health.Maintenance, id int64) (outcome, error) {
		return w.Drain(ctx, id, health.Briskly)
	},
	"undrain": func(ctx context.Context, w health.Maintenance, id int64) (outcome, error) { return w.Undrain(ctx, id) },
}

func stopWith(signal syscall.Signal) func([]*localPeer) error {
	return func(peers []*localPeer) error {
		stopPeers(peers, signal)
		return nil
	}
}

func (c *localCluster) runCommands(ctx context.Context, commands io.Reader, isTerminal bool) error {
	lines := make(chan string)
	go func() {
		for scanner := bufio.NewScanner(commands); scanner.Scan(); {
			lines <- scanner.Text()
		}
		if isTerminal {
			lines <- "quit"
		}
	}()
	for {
		fmt.Fprint(c.out, "\ncluster> ")
		var line string
		select {
		case <-ctx.Done():
			line = "quit"
		case line = <-lines:
		}
		if !isTerminal {
			fmt.Fprintln(c.out, line)
		}
		words := strings.Fields(strings.ToLower(strings.ReplaceAll(line, ",", " ")))
		if slices.Equal(words, []string{"quit"}) || slices.Equal(words, []string{"exit"}) {
			_, err := fmt.Fprintln(c.out, "Stopping.")
			return err
		}
		if err := c.do(ctx, words); err != nil {
			fmt.Fprintln(c.out, err)
		}
	}
}

func (c *localCluster) do(ctx context.Context, words []string) error {
	if len(words) == 0 || words[0] == "status" {
		return c.survey(ctx).Print(c.out)
	}
	if slices.Equal(words, []string{"rebalance"}) {
		return c.show(c.maintenance().Rebalance(ctx, health.Briskly))
	}
	command := peerCommands[words[0]]
	if work := plannedCommands[words[0]]; work != nil {
		command = func(peers []*localPeer) (err error) {
			for i := 0; i < len(peers) && err == nil; i++ {
				err = c.show(work(ctx, c.maintenance(), int64(peers[i].id)))
			}
			return err
		}
	}
	if command == nil || len(words) == 1 {
		return errors.New(clusterCommands) //nolint:staticcheck // It is shown as it is.
	}
	var chosen []*localPeer
	for _, name := range words[1:] {
		named, err := c.choose(ctx, name)
		if err != nil {
			return err
		}
		chosen = append(chosen, named...)
	}
	if err := command(chosen); err != nil {
		return err
	}
	return c.settle(ctx)
}

func (c *localCluster) choose(ctx context.Context, name string) ([]*localPeer, error) {
	switch id, _ := strconv.Atoi(name); {
	case id >= 1 && id <= clusterSize:
		return c.peers[id-1 : id], nil
	case name == "all":
		return c.peers, nil
	case name != "leader":
		return nil, fmt.Errorf("there is no peer %q; name 1, 2, 3, leader or all", name)
	}
	if i := slices.IndexFunc(c.survey(ctx).Members, isLeader); i >= 0 {
		return c.peers[i : i+1], nil
	}
	return nil, errors.New("there is no leader now")
}

func isLeader(m health.Member) bool { return m.Role == "leader" }

func (c *localCluster) show(done outcome, err error) error {
	if err != nil {
		return err
	}
	return done.Print(c.out)
}

func (c *localCluster) maintenance() health.Maintenance {
	login := func(string) [][]byte { return [][]byte{[]byte(config.PeerUser + ":" + c.password)} }
	return health.Maintenance{Survey: health.Survey{Timeout: answerTime, Digests: login}, Members: c.members}
}

func (c *localCluster) members() (members []health.Member) {
	for _, p := range c.peers {
		members = append(members, health.Member{ID: new(int64(p.id)), Address: c.addr(clientPorts, p.id)})
	}
	return members
}

func (c *localCluster) survey(ctx context.Context) health.Report {
	report := health.Survey{Timeout: answerTime}.Run(ctx, c.members())
	for i, p := range c.peers {
		if p.process == nil {
			report.Members[i].Problem = "" // That it is down says all.
		}
	}
	return report
}

// settle waits until the peers that run are in their new roles, and then shows them.
func (c *localCluster) settle(ctx context.Context) error {
	for began := time.Now(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		report := c.survey(ctx)
		var running []health.Member
		for i, p := range c.peers {
			if err := p.checkAlive(); err != nil {
				return err
			}
			if p.isRunning() {
				running = append(running, report.Members[i])
			}
		}
		if isSettled(running, time.Since(began)) {
			return report.Print(c.out)
		}
	}
	return nil
}

func isSettled(running []health.Member, waited time.Duration) bool {
	allServe := !slices.ContainsFunc(running, func(m health.Member) bool { return m.Zxid == nil })
	allWait := !slices.ContainsFunc(running, func(m health.Member) bool { return m.Role != health.RoleWaiting })
	switch {
	case waited > settleTime:
		return true
	case len(running) < 2:
		return allWait
	case allWait:
		return len(running) == 2 && waited > twoPeersTime
	}
	return allServe && slices.ContainsFunc(running, isLeader)
}
