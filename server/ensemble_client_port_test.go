package server_test

import (
	"strings"
	"testing"
)

func TestMemberKeepsItsClientPortIfAReconfigNamesOneInUse(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).start()
	leader, followers := all.roles()
	p, want := followers[0], leader.fill("kept", 2)
	before := p.Addr()
	line, _, _ := strings.Cut(p.config.Settings["server."+p.id()], ";")
	leader.dial().do(reconfig([]string{"server." + p.id() + "=" + line + ";" + newMachine(t, nil).start().Addr()}))
	p.awaitLog("the client port cannot move")
	if all.serve(want); p.Addr() != before {
		t.Errorf("the client port went from %s to %s", before, p.Addr())
	}
}

func TestReconfigMayGiveEveryMemberOneLoopbackClientAddress(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).start()
	leader, followers := all.roles()
	want := leader.fill("kept", 2)
	var lines []string
	for _, p := range all {
		peerPart, _, _ := strings.Cut(p.line(), ";")
		lines = append(lines, peerPart+";"+leader.Addr())
	}
	leader.dial().do(replaceMembers(lines...))
	for _, p := range followers { // They share the leader's machine.
		p.awaitLog("the client port cannot move")
	}
	all.awaitMembers(lines...)
	all.serve(want)
}
