//go:build interop

package speed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/security/sasl"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// way is how clients reach the servers.
type way struct {
	name    string
	servers int
	start   func(*cluster)
}

var ways = []way{
	{"plain", 1, func(c *cluster) { c.start() }},
	{"tls", 1, startWithTLS},
	{"sasl", 1, startWithSASL},
	{"embedded", 1, startEmbedded},
	{"leader", 3, func(c *cluster) { c.entrances = c.start().leaderLast()[2:] }},
	{"follower", 3, func(c *cluster) { c.entrances = c.start().leaderLast()[:1] }},
	{"observer", 3, startWithObserver},
}

// suite warms Apache up with its own loads, since they alone take this way.
func (w way) suite() suite {
	name := "way-" + w.name
	return suite{"wide-" + name, []load{
		wideLoad(name+"-piped", shape{16, 64, 10, 0}),
		wideLoad(name+"-unpiped", shape{1, 1, 10, 0}),
	}, shortWindow, 0.4}
}

func measureWays(b *testing.B, servers int) {
	for _, w := range ways {
		if s := w.suite(); w.servers == servers && anyWanted(s.loads) {
			inTurn(b, s.name, func(b *testing.B, kind rig.Kind) {
				if kind == rig.Paddock || w.name != "embedded" {
					c := newCluster(b, kind, servers)
					w.start(c)
					s.measureOn(c, nameOfSize(servers))
				}
			})
		}
	}
}

var longSession = proto.ConnectRequest{TimeoutMs: 600_000}

func startWithTLS(c *cluster) {
	ca, port := testkit.NewCA(c.b, "ca"), testkit.ReservePort(c.b)
	maps.Copy(c.first().Settings, rig.Settings{
		"secureClientPortAddress": "127.0.0.1", "secureClientPort": strconv.Itoa(port),
		"ssl.keyStore.location": ca.Issue("server", "127.0.0.1").KeyStore(), "ssl.keyStore.type": "PEM",
		"ssl.trustStore.location": ca.TrustStore(), "ssl.trustStore.type": "PEM",
		"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
	})
	source, err := tlsconf.Open(tlsconf.Settings{
		KeyStore: tlsconf.Store{Path: ca.Issue("client", "127.0.0.1").KeyStore()}, TrustStore: tlsconf.Store{Path: ca.TrustStore()}, VerifyHosts: true,
	}, slog.Default())
	must(c.b, err)
	c.start().entrances = []string{testkit.LoopbackAddress(port)}
	c.dial = func(ctx context.Context, addr string) (*client.Conn, error) {
		return client.Dialer{TLS: source}.Dial(ctx, addr, longSession)
	}
	c.first().Await("the secure port", func() error { // Apache opens it after the plain one.
		conn, err := c.dial(c.b.Context(), c.entrances[0])
		if err == nil {
			conn.EndSession()
		}
		return err
	})
}

func startWithSASL(c *cluster) {
	file := filepath.Join(c.b.TempDir(), "jaas.conf")
	must(c.b, os.WriteFile(file, []byte(`Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_app="secret"; };`), 0o600))
	maps.Copy(c.first().Settings, rig.Settings{
		"java.security.auth.login.config": file, "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
	})
	initiator, err := sasl.NewInitiator(sasl.PasswordSection("app", "secret"), sasl.Clients, sasl.Realms{})
	must(c.b, err)
	c.start().dial = func(ctx context.Context, addr string) (*client.Conn, error) {
		conn, err := client.Dial(ctx, addr, longSession)
		if err != nil {
			return nil, err
		}
		if code, err := conn.LogIn(initiator.Begin("")); err != nil || code != proto.OK {
			conn.Close()
			return nil, errors.Join(fmt.Errorf("the login ended with %v", code), err)
		}
		return conn, nil
	}
}

func startEmbedded(c *cluster) {
	c.first().Embed()
	c.start()
}

func startWithObserver(c *cluster) {
	observer := c.ensemble.AddObserver(c.kind)
	c.add(observer.Server)
	c.start().entrances = []string{observer.Addr}
}
