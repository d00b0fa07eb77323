package transport

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// ticksPerLookUp spaces a listener's look-ups of its own name.
const ticksPerLookUp = 5

// namedListener moves when its name does. A new pod's name can stand for
// loopback at first, and peers, which look it up at each dial, would never find it there.
type namedListener struct {
	stop      context.CancelFunc
	following sync.WaitGroup

	mu      sync.Mutex
	current net.Listener
}

func followName(first net.Listener, lc net.ListenConfig, addr string, tick time.Duration, log *slog.Logger) net.Listener {
	ctx, stop := context.WithCancel(context.Background())
	n := &namedListener{stop: stop, current: first}
	n.following.Go(func() {
		for base.Sleep(ctx, ticksPerLookUp*tick) == nil {
			if !n.isStale(ctx, addr) {
				continue
			}
			if next, err := lc.Listen(ctx, "tcp", addr); err == nil { // If not, the name may lead to a proxy.
				log.Info("this server's name has a new address", "name", addr, "address", next.Addr())
				n.replace(next)
			}
		}
	})
	return n
}

func (n *namedListener) isStale(ctx context.Context, addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ips, err := net.DefaultResolver.LookupIP(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(ips, n.Addr().(*net.TCPAddr).IP.Equal)
}

func (n *namedListener) replace(next net.Listener) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.current.Close()
	n.current = next
}

func (n *namedListener) listener() net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.current
}

func (n *namedListener) Accept() (net.Conn, error) {
	for {
		listener := n.listener()
		if conn, err := listener.Accept(); !errors.Is(err, net.ErrClosed) || listener == n.listener() {
			return conn, err
		}
	}
}

func (n *namedListener) Addr() net.Addr { return n.listener().Addr() }

func (n *namedListener) Close() error {
	n.stop()
	n.following.Wait()
	return n.listener().Close()
}
