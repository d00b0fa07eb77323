package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/host"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/vnet"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/internal/shipping"
)

// process is one run of a server, or of an operator's command.
type process struct {
	*machine
	name    string
	isSync  bool
	startAt time.Duration
	stop    context.CancelFunc

	hasStarted, isStopping bool
	// A goroutine cannot be killed. So a process that is dead goes on until it has stopped, but reaches nothing.
	isDead    bool
	listeners map[uint16]*listener
	sockets   map[*conn]bool

	// The rest is the checker's.
	timeline    string        // The last that it was seen to serve.
	servesSince time.Duration // When that was first seen.
	lapsedAt    time.Duration // When it last stopped serving by itself, for want of the bucket.
	bucketHad   *restored     // At its start, if its disk may have been behind.
	acks        []ack
	counted     Counts // What its metrics have added to the run's.
	hasAlarm    bool
	isReplaced  bool   // It waits for an operator, since its disk is from before the latest timeline.
	shown       *write // The last that it showed on its timeline.
}

func (m *machine) newProcess() (*process, context.Context) {
	m.starts++
	p := &process{machine: m, name: fmt.Sprintf("%c%d", 'A'+m.id-1, m.starts), startAt: m.w.now(), listeners: map[uint16]*listener{}, sockets: map[*conn]bool{}, counted: Counts{}}
	ctx, stop := context.WithCancel(m.w.ctx)
	m.process, p.stop = p, stop
	return p, ctx
}

// start starts a server, unless one runs.
func (m *machine) start() {
	if m.process != nil {
		return
	}
	w := m.w
	p, ctx := m.newProcess()
	durability := seeded.Pick(w.Random, w.durabilities...)
	w.newest, p.isSync = m, durability == "sync"
	w.note("%s starts, with %s", p.name, durability)
	cfg := server.Config{DataDir: "/data", Addr: m.address(), Settings: w.settings(m, durability), Bucket: driver{p}, Logger: slog.New(logHandler{p})}
	ctx = host.With(ctx, host.Host{Disk: m.disk.open, Network: vnet.Network{Simulated: p}})
	w.checkStart(p)
	w.spawn(func() {
		err := p.serve(ctx, cfg)
		if !p.isDead {
			w.note("%s exits: %v", p.name, err)
			w.checkExit(p, err)
			p.kill()
		}
	})
}

func (p *process) serve(ctx context.Context, cfg server.Config) (err error) {
	var s *server.Server
	if p.w.unlocked(func() { s, err = server.Start(ctx, cfg) }); err != nil {
		return err
	}
	p.hasStarted = true
	p.w.started.Broadcast()
	p.w.unlocked(func() {
		select {
		case <-ctx.Done():
		case <-s.Done():
		}
		err = s.Close()
	})
	return err
}

// terminate asks a server to stop cleanly, and waits until it has.
func (m *machine) terminate() {
	if p := m.process; p != nil {
		m.w.note("%s is asked to stop", p.name)
		p.isStopping = true
		for p.stop(); !p.isDead; {
			m.w.runFor(m.w.beat / 4)
		}
	}
}

func (p *process) kill() {
	m := p.machine
	p.isDead, m.process = true, nil
	p.stop()
	for _, l := range p.listeners {
		l.close()
	}
	for socket := range p.sockets {
		socket.close()
	}
}

func (p *process) takesClients() bool { return p != nil && p.hasStarted && !p.isDead && !p.isStopping }

// logHandler puts a server's log in the trace, and tells the checker of alarms.
type logHandler struct{ *process }

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h logHandler) WithAttrs([]slog.Attr) slog.Handler               { return h }
func (h logHandler) WithGroup(string) slog.Handler                    { return h }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	h.w.mu.Lock()
	defer h.w.mu.Unlock()
	if h.isDead {
		return nil
	}
	h.w.note("%s logs: %v", h.name, logLine(record))
	if record.Message == "the last leader has named the next" {
		h.w.counts[appointments]++
	}
	for attr := range record.Attrs {
		switch err, _ := attr.Value.Any().(error); {
		case record.Message == "session expired":
			h.w.checkExpiry(attr.Value.String(), h.process)
		case errors.Is(err, shipping.ErrLapsed):
			h.lapsedAt = h.w.now()
		case errors.Is(err, bucket.ErrAlarm) && record.Level == slog.LevelError:
			h.w.checkAlarm(h.process, err)
		case err != nil && (strings.Contains(err.Error(), "is from before that") || strings.Contains(err.Error(), "has replaced this ensemble's")):
			h.isReplaced = true
		}
	}
	return nil
}

type logLine slog.Record

func (l logLine) String() string {
	parts := []string{l.Message}
	for attr := range slog.Record(l).Attrs {
		parts = append(parts, attr.String())
	}
	return strings.Join(parts, " ")
}
