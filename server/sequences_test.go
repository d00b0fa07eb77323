package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestHighSequenceCountersAreNamedAsFarAsAnyoneMayKnow(t *testing.T) {
	t.Parallel()
	const high = 1 << 30
	extra := settings{"skipACL": "yes", "znode.container.checkIntervalMs": "5"} // So any client can set a counter.
	addr := withPrometheus(t, extra)
	m := newMachine(t, extra).start()
	s := m.dial()
	raise := func(path string, counter int32) (czxid int64) {
		czxid = s.do(create(path, "")).Zxid
		s.do(proto.Request{Op: proto.OpMulti, Parts: proto.RaiseCounter(path, counter)})
		return czxid
	}
	raise("/low", high-1)
	scrape(t, addr).expect(t, series{"high_sequence_counters": 0})
	for i := range 20 {
		raise(fmt.Sprint("/many", i), high)
	}
	s.do(proto.Request{Op: proto.OpCreate, Path: "/vault", ACL: []acl.Entry{{Perms: acl.All, Scheme: "digest", ID: "ann:hash"}}})
	open, secret, long := raise("/queue", high+1), raise("/vault/secret", high+2), raise("/"+strings.Repeat("x", 300), high+3)
	m.awaitLog(fmt.Sprintf("path=/vault/secret czxid=%#x counter=%d", secret, high+2))
	if n := strings.Count(m.log.String(), "path=/queue "); n != 1 {
		t.Errorf("the log warns of /queue %d times", n)
	}

	labelled := func(label string, args ...any) string {
		return fmt.Sprintf("high_sequence_counter{key=%q}", fmt.Sprintf(label, args...))
	}
	m.stop()
	delete(m.config.Settings, "skipACL")
	m.start()
	scrape(t, addr).expect(t, series{
		"high_sequence_counters": 23, labelled("/queue"): high + 1,
		labelled("/vault/...czxid=%#x", secret): high + 2, labelled("/...czxid=%#x", long): high + 3,
	})
	_, body := fetch(t, addr, "/metrics")
	if n := strings.Count(body, "high_sequence_counter{"); n != 10 || strings.Contains(body+m.word("mntr"), "secret") {
		t.Errorf("the metrics have %d counters, or name a protected znode:\n%s", n, body)
	}

	m.stop()
	m.config.Settings["enforce.auth.enabled"], m.config.Settings["enforce.auth.schemes"] = "true", "digest"
	m.start()
	scrape(t, addr).expect(t, series{labelled("/...czxid=%#x", open): high + 1})
}
