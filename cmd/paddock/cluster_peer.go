package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

type peer struct {
	cluster *localCluster
	id      int
	process *os.Process // Nil unless it should be running.
	exited  chan struct{}
}

func (p *peer) dataDir() string { return p.cluster.path(fmt.Sprint("peer-", p.id)) }

func (p *peer) logFile() string { return p.dataDir() + ".log" }

func (p *peer) configFile() string { return p.dataDir() + ".cfg" }

// settings are those in which the peers differ.
func (p *peer) settings() []string {
	return []string{fmt.Sprint("myid=", p.id), "dataDir=" + p.dataDir(), fmt.Sprint("admin.serverPort=", p.cluster.port(adminPorts, p.id))}
}

func (p *peer) isRunning() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.process != nil
	}
}

// start leaves alone those that run.
func start(peers []*peer) error {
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

func (p *peer) launch() error {
	c := p.cluster
	log, err := os.OpenFile(p.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(c.Program, "serve", p.configFile())
	for _, definition := range slices.Concat(c.Definitions, p.settings()) { // Its own come last, so that wipe finds its disk.
		cmd.Args = append(cmd.Args, "-D"+definition)
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, c.Env...), log, log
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

// halt returns once the peers have exited.
func halt(peers []*peer, signal syscall.Signal) {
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

func wipe(peers []*peer) error {
	halt(peers, syscall.SIGKILL)
	for _, p := range peers {
		if err := os.RemoveAll(p.dataDir()); err != nil {
			return err
		}
	}
	return start(peers)
}

// crash reports, once, that the peer has exited unasked.
func (p *peer) crash() error {
	if p.process == nil || p.isRunning() {
		return nil
	}
	p.process = nil
	log, _ := os.ReadFile(p.logFile()) // The error names it in any case.
	text := strings.TrimSpace(string(log))
	return fmt.Errorf("peer %d has exited; %s ends with: %s", p.id, p.logFile(), text[strings.LastIndex(text, "\n")+1:])
}
