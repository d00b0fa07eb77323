//go:build interop

package integration

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// reconfigure sends a change through a member, which must leave just these voters.
// It waits until every member has that list. The reply may be lost with the leader.
func reconfigure(t *testing.T, e *rig.Ensemble, through *rig.Member, change proto.Reconfig, voters []*rig.Member) {
	t.Helper()
	change.FromVersion = -1
	conn := through.Dial()
	mustDo(t, conn, proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte(superuser)})
	if reply, err := conn.Do(proto.Request{Op: proto.OpReconfig, Reconfig: &change}); !client.IsHangUp(err) && (err != nil || reply.Code != proto.OK) {
		t.Fatalf("the reconfig through %s gave %v, %v", through, reply.Code, err)
	}
	testkit.Await(t, "one membership", func() error {
		var texts []string
		for _, m := range e.Answering() {
			conf, err := client.FourLetterWord(m.Addr, "conf")
			_, text, _ := strings.Cut(conf, "membership: \n")
			if strings.Count(text, "server.") != len(voters) || slices.ContainsFunc(voters, func(v *rig.Member) bool { return !strings.Contains(text, asWritten(v.Line())) }) {
				return errors.Join(err, fmt.Errorf("%s has %q", m, conf))
			}
			texts = append(texts, strings.TrimSpace(text))
		}
		if len(slices.Compact(texts)) > 1 {
			return fmt.Errorf("there are several: %q", texts)
		}
		return nil
	})
}

// asWritten puts the addresses of a server line in order, as servers do.
func asWritten(line string) string {
	at := regexp.MustCompile(`=(.*):\w+;`).FindStringSubmatchIndex(line)
	return line[:at[2]] + strings.Join(slices.Sorted(strings.SplitSeq(line[at[2]:at[3]], "|")), "|") + line[at[3]:]
}

func lines(members ...*rig.Member) []byte {
	var lines []string
	for _, m := range members {
		lines = append(lines, m.Line())
	}
	return []byte(strings.Join(lines, ","))
}

// dynamicFile returns the name and the text of the file that m's zoo.cfg ends by pointing at.
func dynamicFile(t *testing.T, m *rig.Member) string {
	t.Helper()
	static, err := os.ReadFile(m.ConfigFile)
	_, path, _ := strings.Cut(string(static), "\ndynamicConfigFile=")
	text, readErr := os.ReadFile(strings.TrimSuffix(path, "\n"))
	if err := errors.Join(err, readErr); err != nil {
		t.Fatalf("%s: %v", m, err)
	}
	return filepath.Ext(path) + string(text)
}

// The peers speak TLS, and log in by DIGEST-MD5.
func TestSecuredMixedEnsembleGrowsToFiveAndBackUnderLoad(t *testing.T) {
	t.Parallel()
	for leads, follows := range map[rig.Kind]rig.Kind{rig.Apache: rig.Paddock, rig.Paddock: rig.Apache} {
		t.Run(string(leads)+" leads", func(t *testing.T) {
			e := newEnsemble(t, leads, 3)
			three := slices.Clone(e.Members)
			spares := []*rig.Member{e.AddSpare(rig.Apache), e.AddSpare(rig.Paddock)}
			logins, tls := byDigest(t), quorumTLS(t, "127.0.0.1")
			for _, m := range e.Members {
				maps.Copy(m.Settings, logins.settings)
				maps.Copy(m.Settings, tls)
				m.Settings["reconfigEnabled"] = "true"
			}
			three[0].Kind = follows
			for _, m := range three[1:] { // They begin without the other kind, so that one of them leads.
				if err := os.WriteFile(filepath.Join(m.DataDir(), "initialize"), nil, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			leader := e.Start(three[1:]...)
			e.Start(three[0])
			e.Start(spares...)
			load := startLoad(t, e)
			logins.expectClientsLogIn(t, leader, three[0])

			reconfigure(t, e, three[0], proto.Reconfig{Members: lines(three...)}, three)
			reconfigure(t, e, leader, proto.Reconfig{Joining: lines(spares...)}, e.Members)
			load.wantCarriesOn()
			reconfigure(t, e, spares[1], proto.Reconfig{Leaving: []byte("4,5")}, three)
			load.wantCarriesOn()
			if now := e.AwaitLeader(); now != leader {
				t.Errorf("%s has taken over from %s", now, leader)
			}

			// The leader leaves only servers of the other kind to name.
			heirs := slices.DeleteFunc(slices.Clone(e.Members), func(m *rig.Member) bool { return m.Kind == leads })
			epoch := e.Epoch()
			reconfigure(t, e, leader, proto.Reconfig{Members: lines(heirs...)}, heirs)
			load.wantCarriesOn()
			if now := e.Epoch(); now != epoch+1 {
				t.Errorf("the hand-over took the epoch from %d to %d", epoch, now)
			}
			load.finish()
			if a, b := dynamicFile(t, spares[0]), dynamicFile(t, spares[1]); a != b {
				t.Errorf("Apache wrote\n%s\nand Paddock\n%s", a, b)
			}
		})
	}
}
