package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-zk/paddock/internal/config"
)

type localPeer struct {
	cluster *localCluster
	id      int
	process *os.Process // Nil unless it should be running.
	exited  chan struct{}
}

func (p *localPeer) dataDir() string { return p.cluster.path(fmt.Sprint("peer-", p.id)) }

func (p *localPeer) logFile() string { return p.dataDir() + ".log" }

func (p *localPeer) configFile() string { return p.dataDir() + ".cfg" }

// settings are those in which the peers differ.
func (p *localPeer) settings() []string {
	return []string{fmt.Sprint("myid=", p.id), "dataDir=" + p.dataDir(), fmt.Sprint("admin.serverPort=", p.cluster.port(adminPorts, p.id))}
}

func (p *localPeer) isRunning() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.process != nil
	}
}

// startPeers skips those that run already.
func startPeers(peers []*localPeer) error {
	for _, p := range peers {
		if p.isRunning() {
			continue
		}
		if err := p.launch(); err != nil {
			return fmt.Errorf("start peer %d: %w", p.id, err)
		}
	}
	return nil
}

func (p *localPeer) launch() error {
	c := p.cluster
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(p.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(self, "serve", p.configFile())
	for _, definition := range slices.Concat(c.definitions, p.settings()) { // Its own come last, so that a wipe finds its disk.
		cmd.Args = append(cmd.Args, "-D"+definition)
	}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { // Settings could name a real bucket, or a real dataLogDir.
		name, _, _ := strings.Cut(variable, "=")
		return config.MayHoldSetting(name, "") || strings.HasPrefix(name, "ZOO")
	})
	// Ctrl-C must not reach a peer, or the SIGTERM that follows would end it before it has shipped.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.process, p.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // Its log says more.
		close(exited)
	}()
	return nil
}

// stopPeers returns once the peers have exited.
func stopPeers(peers []*localPeer, signal syscall.Signal) {
	for _, p := range peers {
		if p.process != nil {
			_ = p.process.Signal(signal) // It fails only if the peer has exited.
		}
	}
	for _, p := range peers {
		if p.process != nil {
			<-p.exited
			p.process = nil
		}
	}
}

func wipePeers(peers []*localPeer) error {
	stopPeers(peers, syscall.SIGKILL)
	for _, p := range peers {
		if err := os.RemoveAll(p.dataDir()); err != nil {
			return err
		}
	}
	return startPeers(peers)
}

// checkAlive returns an error, once, if the peer has exited by itself.
func (p *localPeer) checkAlive() error {
	if p.process == nil || p.isRunning() {
		return nil
	}
	p.process = nil
	log, _ := os.ReadFile(p.logFile()) // The error names it in any case.
	text := strings.TrimSpace(string(log))
	return fmt.Errorf("peer %d has exited; %s ends with: %s", p.id, p.logFile(), text[strings.LastIndex(text, "\n")+1:])
}
