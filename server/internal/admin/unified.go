package admin

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/security/preauth"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
)

// unifiedListener takes plain text and TLS. It tells them apart off the accepting
// goroutine, so that a silent caller holds up no other.
type unifiedListener struct {
	net.Listener
	tls      *tls.Config
	timeout  time.Duration // 0 means no limit.
	insecure *metrics.Counter
	// unclassified is apart from the HTTP server's limiter, since a caller keeps its slot here until that server accepts it.
	unclassified *preauth.Limiter

	open     context.Context
	close    context.CancelFunc
	accepted chan accepted
	running  sync.WaitGroup
}

type accepted struct {
	conn net.Conn
	err  error
}

func newUnifiedListener(plain net.Listener, config *tls.Config, timeout time.Duration, insecure *metrics.Counter, log *slog.Logger) net.Listener {
	l := &unifiedListener{Listener: plain, tls: config, timeout: timeout, insecure: insecure, accepted: make(chan accepted)}
	l.unclassified = preauth.NewLimiter("admin", preauth.MaxHTTP, log)
	l.open, l.close = context.WithCancel(context.Background())
	l.running.Go(l.acceptAll)
	return l
}

func (l *unifiedListener) acceptAll() {
	for l.open.Err() == nil {
		socket, err := l.Listener.Accept()
		if err != nil {
			l.offer(accepted{err: err})
			continue
		}
		leave := l.unclassified.Enter(socket)
		l.running.Go(func() {
			defer leave()
			l.classify(socket)
		})
	}
}

// classify waits for the caller's first bytes, and offers the socket as what they show it to be.
func (l *unifiedListener) classify(socket net.Conn) {
	stop := context.AfterFunc(l.open, func() { socket.Close() })
	defer stop()
	if l.timeout > 0 {
		_ = socket.SetReadDeadline(time.Now().Add(l.timeout)) // It fails only if Sniff will. The HTTP server sets its own.
	}
	isTLS, err := tlsconf.Sniff(socket)
	if err != nil {
		socket.Close()
		return
	}
	conn := socket
	if isTLS {
		conn = tls.Server(socket, l.tls)
	} else {
		l.insecure.Add(1)
	}
	if !l.offer(accepted{conn: conn}) {
		socket.Close()
	}
}

func (l *unifiedListener) offer(a accepted) (taken bool) {
	select {
	case l.accepted <- a:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *unifiedListener) Accept() (net.Conn, error) {
	select {
	case a := <-l.accepted:
		return a.conn, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *unifiedListener) Close() error {
	l.close()
	defer l.running.Wait()
	return l.Listener.Close()
}
