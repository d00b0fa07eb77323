package server_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/server"
)

// This file tests which wins when the settings and the stored membership differ.

const overrideWarning = "overrides the settings' members"

// giveNewPorts changes the lines of some members in the settings of all.
func (ps peers) giveNewPorts(moved ...*peer) peers {
	for _, p := range moved {
		ps.set("server."+p.id(), fmt.Sprintf("127.0.0.1:%d:%d:participant;127.0.0.1:%d",
			testkit.ReservePort(p.t), testkit.ReservePort(p.t), testkit.ReservePort(p.t)))
	}
	return ps
}

func (p *peer) conflicts() string {
	p.config.Settings["dataDir"] = p.config.DataDir
	return strings.Join(server.Conflicts(p.config.Settings), "\n")
}

func TestNewAddressesTakeEffectUntilAReconfigIsSent(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).start()
	want := all[0].fill("kept", 2)
	all.stop()
	all.giveNewPorts(all...).start().awaitMembers(all.lines()...)
	all.serve(want)
	for _, p := range all {
		if conflicts := p.conflicts(); conflicts != "" || strings.Contains(p.log.String(), overrideWarning) {
			t.Errorf("server %s warns of a conflict: %q", p.id(), conflicts)
		}
	}

	all[0].dial().send(reconfig(nil, "3")) // It builds on the new addresses.
	all.awaitMembers(all[:2].lines()...)
}

func TestAddressesCanChangeInARollingRestart(t *testing.T) {
	t.Parallel()
	for name, losesDisk := range map[string]bool{"on its disk": false, "on an empty disk": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := newEnsemble(t, 3, 0, reconfigurable).start()
			want := all[0].fill("kept", 2)
			moved := all[2]
			moved.stop()
			if losesDisk {
				peers{moved}.wipe()
			}
			all.giveNewPorts(moved)
			before := len(moved.log.String())
			moved.machine.start()
			testkit.Await(t, "it to hear from the others, who have its old address", func() error {
				if log := moved.log.String()[before:]; !strings.Contains(log, "the membership has changed") && !strings.Contains(log, "found a leader") {
					return errors.New(log)
				}
				return nil
			})
			for _, p := range all.without(moved) {
				p.stop()
				p.machine.start()
			}
			all.awaitMembers(all.lines()...)
			all.serve(want)
		})
	}
}

func TestBucketDoesNotBringBackAddressesThatNoReconfigSet(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).shipTo(newTestBucket(t))
	leader, followers := all.start().roles()
	want := leader.fill("kept", 2)
	all.awaitShipper(leader)
	append(followers, leader).stop()
	all.wipe().giveNewPorts(all[1:]...).launch().awaitMembers(all.lines()...)
	all.serve(want)
}

func TestSettingsCannotChangeTheVotersAndAreToldSo(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).start()
	lines := all.lines()
	for _, p := range all[:2] {
		p.stop()
		delete(p.config.Settings, "server.3")
	}
	wantMatch(t, all[0].conflicts(), overrideWarning+`.*server\.3=.*send a reconfig`)
	all[:1].start()
	all[1:2].wipe().start()
	all.awaitMembers(lines...)
	all[0].awaitLog("paddock.json in the data directory " + overrideWarning)
	all[1].awaitLog("another server or the bucket holds " + overrideWarning)
}

func TestReconfigOverridesTheSettingsAndTheRemedyWorks(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).start()
	want, old := all[0].fill("kept", 2), all.lines()
	suffix := fmt.Sprintf(".dynamic.%x", all[0].dial().do(replaceMembers(old...)).Zxid)
	all.agree()
	all.stop()
	all.giveNewPorts(all...)
	wantMatch(t, all[0].conflicts(), overrideWarning+".*"+old[0]+".*"+all[0].line()+".*"+suffix)
	all.start().awaitMembers(old...)
	all[0].awaitLog(overrideWarning)
	all.stop()

	lines, dynamic := all.lines(), filepath.Join(t.TempDir(), "zoo.cfg"+suffix)
	if err := os.WriteFile(dynamic, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, p := range all.set("dynamicConfigFile", dynamic) {
		for _, other := range all {
			delete(p.config.Settings, "server."+other.id())
		}
		wantMatch(t, p.conflicts(), "^$")
	}
	all.start().awaitMembers(lines...)
	all.serve(want)
}

func TestRecoverGivesNewAddressesToAMemberThatAReconfigHadPlaced(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).start()
	all[0].dial().do(replaceMembers(all.lines()...))
	want := all[0].fill("kept", 2)
	all.agree()
	all.stop()
	all.giveNewPorts(all[2])[0].recover()
	all.launch().awaitMembers(all.lines()...)
	all.serve(want)
}

func TestEachRewriteOfZooCfgIsLogged(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable)
	p := all[0]
	p.config.File = filepath.Join(t.TempDir(), "zoo.cfg")
	if err := os.WriteFile(p.config.File, []byte(strings.Join(slices.Concat([]string{"# Ours."}, all.lines()), "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	all.start()
	wantMatch(t, p.log.String(), `level=WARN msg="rewrote zoo.cfg.* dynamicConfigFile=\S+zoo.cfg.dynamic.\w+ original=\S+zoo.cfg.bak`)
	p.dial().do(reconfig(nil, "3"))
	p.awaitLog("rewrote zoo.cfg to name a new dynamic file")
	if strings.Contains(p.log.String(), overrideWarning) {
		t.Error("an ordinary reconfig is logged as a conflict")
	}
}
