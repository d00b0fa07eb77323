package server_test

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestWordsDescribeTheServer(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"tickTime": "2000", "maxClientCnxns": "7", "clientPortListenBacklog": "9"}).start()
	s := m.dial()
	s.do(createAs(proto.Ephemeral, "/a"))
	s.do(watchData("/a"))
	_, port, _ := net.SplitHostPort(m.Addr())

	const (
		version = `3\.9\.5-paddock, built on \d{4}-\d\d-\d\d \d\d:\d\d UTC\n`
		figures = `Latency min/avg/max: \d+/\d+\.\d+/\d+\nReceived: \d+\nSent: 2\nConnections: 2\nOutstanding: 0\n` +
			`Zxid: 0x2\nMode: standalone\nNode count: 6\n`
	)
	dir := regexp.QuoteMeta(m.config.DataDir) + `/version-2/?`
	for word, pattern := range map[string]string{
		"ruok":   `imok`,
		"ruok\n": `imok`,
		"isro":   `rw`,
		"wchs":   `1 connections watching 1 paths\nTotal watches:1\n`,
		"srvr":   `Zookeeper version: ` + version + figures,
		"stat": `Zookeeper version: ` + version + `Clients:\n( /.*\n)?` +
			` /127\.0\.0\.1:\d+\[1\]\(queued=0,recved=3,sent=2\)\n( /.*\n)?\n` + figures,
		"conf": `clientPort=` + port + `\nsecureClientPort=-1\ndataDir=` + dir + `\ndataDirSize=[1-9]\d*\n` +
			`dataLogDir=` + dir + `\ndataLogSize=[1-9]\d*\ntickTime=2000\nmaxClientCnxns=7\n` +
			`minSessionTimeout=4000\nmaxSessionTimeout=40000\nclientPortListenBacklog=9\nserverId=0\n`,
		"mntr": `zk_version\t` + version + `zk_server_state\tstandalone\n(zk_[a-z_\d]+\t[\d.]+\n)+`,
	} {
		testkit.Await(t, "the answer to "+word, func() error { // The last word's connection may still count.
			if got := m.word(word); !regexp.MustCompile(`^` + pattern + `$`).MatchString(got) {
				return fmt.Errorf("got %q, want %s", got, pattern)
			}
			return nil
		})
	}
	for name, want := range map[string]int{"znode_count": 6, "watch_count": 1, "ephemerals_count": 1, "global_sessions": 1} {
		if got := m.gauge(name); got != want {
			t.Errorf("mntr gives %d for %s, want %d", got, name, want)
		}
	}
	before := m.gauge("approximate_data_size")
	s.do(setData("/a", "12345"))
	if grown := m.gauge("approximate_data_size") - before; grown != 5 {
		t.Errorf("5 bytes of data count as %d", grown)
	}
}

func TestOnlyWhitelistedWordsAreAnswered(t *testing.T) {
	t.Parallel()
	for whitelist, allowed := range map[string]string{"": "srvr", "ruok, mntr": "ruok srvr mntr"} {
		m := newMachine(t, settings{"4lw.commands.whitelist": whitelist})
		if whitelist == "" {
			delete(m.config.Settings, "4lw.commands.whitelist")
		}
		m.start()
		for word := range strings.FieldsSeq("ruok srvr stat conf mntr isro") {
			got := m.word(word)
			if refused := got == word+" is not executed because it is not in the whitelist.\n"; refused == strings.Contains(allowed, word) {
				t.Errorf("with the whitelist %q, %s got %q", whitelist, word, got)
			}
		}
		expectDropped(t, m.socket(), []byte("what"))
	}
}
