package server_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

func TestServersInOneProcessShareNothing(t *testing.T) {
	t.Parallel()
	first, second := newMachine(t, settings{"extendedTypesEnabled": "true"}).start(), newMachine(t, nil).start()
	a, b := first.dial(), second.dial()
	a.do(create("/a", "first"))
	b.do(create("/a", "second"))
	a.do(createWithTTL("/ttl", time.Hour))
	b.expect(proto.Unimplemented, createWithTTL("/ttl", time.Hour))
	a.expectData("/a", "first")
	first.stop()
	b.expectData("/a", "second")
}

func TestServerIgnoresTheEnvironment(t *testing.T) {
	t.Setenv("JVMFLAGS", "-Dzookeeper.extendedTypesEnabled=true")
	newMachine(t, nil).start().dial().expect(proto.Unimplemented, createWithTTL("/ttl", time.Hour))
}

func TestServerListensWhereItIsTold(t *testing.T) {
	t.Parallel()
	for _, c := range []server.Config{
		{},
		{Settings: settings{"clientPortAddress": "[::ffff:127.0.0.1]"}},
		{Settings: settings{"clientPortAddress": "127.0.0.1", "clientPort": "0"}},
		{Settings: settings{"clientPortAddress": "overridden.invalid", "clientPort": "1"}, Addr: "127.0.0.1:0"},
	} {
		m := newMachine(t, c.Settings)
		m.config.Addr = c.Addr
		if host, port, _ := net.SplitHostPort(m.start().Addr()); host != "127.0.0.1" || len(port) < 4 || m.word("ruok") != "imok" {
			t.Errorf("%+v listens on %s, want a free port on loopback", c, m.Addr())
		}
	}
}

func TestFailedStartSaysWhyAndHoldsNothing(t *testing.T) {
	t.Parallel()
	taken, m := newMachine(t, nil).start().Addr(), newMachine(t, nil)
	dir := m.config.DataDir
	for want, c := range map[string]server.Config{
		"dataDir":                  {},
		"write it as host:port":    {DataDir: dir, Addr: "2181"},
		"Config.Addr":              {DataDir: dir, Addr: "127.0.0.1:65536"},
		"stop what holds the port": {DataDir: dir, Addr: taken},
		"tickTime":                 {DataDir: dir, Settings: settings{"tickTime": "soon"}},
		"Config.Bucket is nil":     {DataDir: dir, Settings: settings{"bucket.url": "file://" + t.TempDir()}},
	} {
		if _, err := server.Start(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", c, err, want)
		}
	}
	m.start()
}
