package transport

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

const (
	flushTime = 100 * time.Millisecond
	// The protocol has no heartbeat, so TCP must notice a peer that has vanished.
	maxSilence = 10 * time.Second
)

// serve carries messages until conn fails or is obsolete, and returns how long that took.
func (l *meshPeer) serve(conn net.Conn) time.Duration {
	began, log := time.Now(), l.mesh.log.With("peer", l.id)
	if err := detectSilence(Socket(conn)); err != nil {
		log.Debug("cannot set an election connection's timeouts", "error", err)
	}
	ctx, cancel := l.untilCall()
	context.AfterFunc(ctx, func() { _ = conn.SetWriteDeadline(time.Now().Add(flushTime)) }) // Fails only once closed.

	var writer sync.WaitGroup
	writer.Go(func() {
		defer conn.Close()
		l.write(ctx, conn)
	})
	log.Debug("opened an election connection")
	l.mesh.handler.Reachable(l.id, true)
	err := l.read(conn)
	cancel()
	writer.Wait()
	l.mesh.handler.Reachable(l.id, false)
	log.Debug("closed an election connection", "reason", err)

	lasted := time.Since(began)
	if lasted > maxWait {
		l.warned = false
	}
	if errors.Is(err, errNotElection) || IsRefusal(err) {
		l.warn(err)
	}
	return lasted
}

func (l *meshPeer) read(conn net.Conn) error {
	r := bufio.NewReader(conn)
	for {
		msg, err := readFrame(r, maxMessage)
		if err != nil {
			return err
		}
		l.mesh.handler.Received(l.id, msg)
	}
}

// write starts with the newest message, sent or not: the last connection may have lost it.
func (l *meshPeer) write(ctx context.Context, conn net.Conn) {
	for again := true; ; again = false {
		isLast := ctx.Err() != nil
		if msg := l.takeMessage(again); msg != nil {
			if _, err := conn.Write(msg); err != nil {
				return
			}
		}
		if isLast {
			return
		}
		select {
		case <-l.posted:
		case <-ctx.Done():
		}
	}
}

func (l *meshPeer) takeMessage(evenIfSent bool) []byte {
	l.mesh.mu.Lock()
	defer l.mesh.mu.Unlock()
	if !l.unsent && !evenIfSent {
		return nil
	}
	l.unsent = false
	return l.newest
}

func detectSilence(conn *net.TCPConn) error {
	const probes = 5
	probing := net.KeepAliveConfig{Enable: true, Idle: maxSilence / 2, Interval: maxSilence / 2 / probes, Count: probes}
	return errors.Join(conn.SetKeepAliveConfig(probing), limitRetransmission(conn))
}
