//go:build interop

package chdb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

const (
	compression = "use_compression"
	xid64       = "use_xid_64"
	tracing     = "pass_opentelemetry_tracing_context"
)

// An embedded ClickHouse starts no trace, so with tracing each request says only that it has no context.
func TestClickHouseUsesEveryHandshake(t *testing.T) {
	ca, securePort := testkit.NewCA(t, "ca"), testkit.ReservePort(t)
	s := rig.NewPaddock(t, rig.Settings{
		"jute.maxbuffer": "4000000", "secureClientPort": fmt.Sprint(securePort), "secureClientPortAddress": "127.0.0.1",
		"ssl.keyStore.location": ca.Issue("server", "127.0.0.1").KeyStore(), "ssl.trustStore.location": ca.TrustStore(),
	}).Start()
	tls := fmt.Sprintf(`<openSSL><client><certificateFile>%s</certificateFile><privateKeyFile>%[1]s</privateKeyFile>
		<caConfig>%s</caConfig><verificationMode>strict</verificationMode></client></openSSL>`, ca.Issue("clickhouse").KeyStore(), ca.TrustStore())
	choices := [][]string{{compression}, {xid64}, {tracing}, {"TLS", compression, xid64, tracing}}
	if *long {
		choices = append(choices, [][]string{{compression, xid64}, {compression, tracing}, {xid64, tracing}, {compression, xid64, tracing}, {"TLS"}}...)
	}
	for i, chosen := range choices {
		t.Run(strings.Join(chosen, ","), func(t *testing.T) {
			addr, o := s.Addr, options{}
			for _, setting := range chosen {
				if setting == "TLS" {
					addr, o.node, o.top = testkit.LoopbackAddress(securePort), "<secure>1</secure>", tls
				} else {
					o.zookeeper += fmt.Sprintf("<%s>true</%[1]s>", setting)
				}
			}
			during := counts{}.add(t, s, -1)
			c := startClickHouse(t, fmt.Sprint("client", i), []string{addr}, o)
			c.sendSmallAndLargeRequests()
			during.add(t, s, 1)
			for name, setting := range map[string]string{
				"compressed_conn_count": compression, "xid64_conn_count": xid64, "traced_conn_count": tracing,
			} {
				if isChosen := strings.Contains(o.zookeeper, setting); isChosen != (during[name] > 0) {
					t.Errorf("%s rose by %d", name, during[name])
				}
			}
			// A second session would mean that ClickHouse had lost a connection, or fallen back.
			if opened := during["connection_request_count"]; opened != 1 {
				t.Errorf("ClickHouse connected %d times", opened)
			}
			c.end()
			s.AwaitMetric("zk_global_sessions", "0")
		})
	}
}

// sendSmallAndLargeRequests has requests and replies of several blocks, and many in flight at once.
func (c *clickHouse) sendSmallAndLargeRequests() {
	c.query("CREATE TABLE map (k UInt64, v String) ENGINE = KeeperMap('/%s') PRIMARY KEY k", c.name)
	c.query("CREATE TABLE source ENGINE = Memory AS SELECT number AS k, multiIf(k = 0, randomString(900000), k = 1, repeat('a', 900000), " +
		"randomPrintableASCII(k)) AS v FROM numbers(1000)")
	c.query("INSERT INTO map SELECT * FROM source")
	c.expect("1000", "SELECT count() FROM map WHERE (k, v) IN (SELECT * FROM source)")
	c.expect("0 1 2", "SELECT generateSerialID('%s') FROM numbers(3)", c.name)
	c.query("DROP TABLE map SYNC")
}
