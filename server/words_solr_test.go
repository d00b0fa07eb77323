package server_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// readAsSolr returns a reply's pairs, and fails on a line that Solr's status page would complain of.
func (p *peer) readAsSolr(word, separator string) map[string]string {
	p.t.Helper()
	pairs := map[string]string{}
	for line := range strings.Lines(p.word(word)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), separator)
		if pairs[key] = value; value == "" && !strings.HasPrefix(line, "membership:") {
			p.t.Errorf("%s has the line %q", word, line)
		}
	}
	return pairs
}

func TestSolrsStatusPageReadsEveryMemberAndItsCountsAgree(t *testing.T) {
	t.Parallel()
	for _, linesHaveClientPorts := range []bool{true, false} {
		all := newEnsemble(t, 3, 1, settings{"4lw.commands.whitelist": "mntr,conf,ruok"}).shipTo(newTestBucket(t))
		for _, p := range all {
			if peerPart, clientPart, _ := strings.Cut(p.config.Settings["server."+p.id()], ";"); !linesHaveClientPorts {
				all.set("server."+p.id(), peerPart)
				p.config.Addr = clientPart
			}
		}
		leader, learners := all.start().roles()
		for _, p := range learners {
			if state := p.readAsSolr("mntr", "\t")["zk_server_state"]; state != "follower" && state != "observer" {
				t.Errorf("server %s is a %s", p.id(), state)
			}
		}
		if got := leader.readAsSolr("mntr", "\t")["zk_followers"]; got != strconv.Itoa(len(learners)) {
			t.Errorf("the leader reports %q followers and observers, of %d", got, len(learners))
		}
		testkit.Await(t, "the count of synced followers", func() error {
			if got := leader.readAsSolr("mntr", "\t")["zk_synced_followers"]; got != "2" {
				return fmt.Errorf("it is %q, of two", got)
			}
			return nil
		})
		for _, p := range all {
			if line := p.readAsSolr("conf", "=")["server.1"]; strings.Contains(line, ";") != linesHaveClientPorts || p.word("ruok") != "imok" {
				t.Errorf("server %s shows the line %q, and answers ruok with %q", p.id(), line, p.word("ruok"))
			}
		}
	}
}
