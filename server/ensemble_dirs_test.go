package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// splitDirTrio is three voters that serve, each with a dataLogDir.
func splitDirTrio(t *testing.T) peers {
	all := newEnsemble(t, 3, 0, nil).shipTo(newTestBucket(t))
	for _, p := range all {
		p.config.Settings["dataLogDir"] = t.TempDir()
	}
	return all.start()
}

// refusesAlone is refusesUntouched for a member that no quorum will answer.
func (p *peer) refusesAlone(phrases ...string) {
	p.t.Helper()
	limit := p.config.Settings["initLimit"]
	p.config.Settings["initLimit"] = "1"
	p.refusesUntouched(append(phrases, "nothing was changed")...)
	p.config.Settings["initLimit"] = limit
}

func TestWrongDirectoryOnEveryMemberIsRefusedAndLosesNothing(t *testing.T) {
	t.Parallel()
	all := splitDirTrio(t)
	want := all[0].fill("kept", 2)
	all.stop()
	for i, p := range all {
		dataDir, logDir := p.config.DataDir, p.config.Settings["dataLogDir"]
		wrong := []struct{ dataDir, logDir, want string }{
			{dataDir, t.TempDir(), "has lost its logs, so the snapshots may be stale: correct dataLogDir"},
			{t.TempDir(), logDir, "paddock.json is missing, though Paddock has logged in " + logDir},
			{dataDir, all[0].config.Settings["dataLogDir"], "does not hold the logs that go with " + dataDir},
		}[i]
		p.config.DataDir, p.config.Settings["dataLogDir"] = wrong.dataDir, wrong.logDir
		p.refusesAlone(wrong.want)
		p.config.DataDir, p.config.Settings["dataLogDir"] = dataDir, logDir
	}
	all.start().serve(want)
}

func TestMemberWithAWrongLogDirIsAbsentToOneThatCouldFork(t *testing.T) {
	t.Parallel()
	all := splitDirTrio(t)
	all[0].fill("kept", 1)
	all.stop()
	mistyped, intact := all[0], all[1]
	peers{intact}.launch()
	mistyped.config.Settings["dataLogDir"] = t.TempDir()
	mistyped.refusesAlone("has lost its logs")
	peers{intact}.waitFor(`no leader, with servers \[1 3\] out of reach`)
}

// The volume is missing at one start, and back at the next with logs that are stale by then.
func TestLogVolumeThatComesAndGoesIsRepairedByTheOthers(t *testing.T) {
	t.Parallel()
	all := splitDirTrio(t)
	_, followers := all.roles()
	p, volume := followers[0], followers[0].config.Settings["dataLogDir"]
	for _, c := range []struct{ logDir, told string }{{t.TempDir(), "has lost its logs"}, {volume, "does not hold the logs"}} {
		want := p.fill(filepath.Base(c.logDir), 2)
		p.stop()
		p.config.Settings["dataLogDir"] = c.logDir
		peers{p}.start()
		all.serve(want)
		if keptAside(t, p.config.DataDir); !strings.Contains(p.log.String(), c.told) {
			t.Errorf("the log does not say %q", c.told)
		}
	}
}

func TestLogDirOfAnotherServerIsRefused(t *testing.T) {
	t.Parallel()
	m, _, _ := splitDirMachine(t)
	other, _, _ := splitDirMachine(t)
	m.config.Settings["dataLogDir"] = other.config.Settings["dataLogDir"]
	m.refusesUntouched("does not hold the logs that go with")
}

func TestLogDirAsItWasBeforePaddockIsRefused(t *testing.T) {
	t.Parallel()
	m, logs, _ := splitDirMachine(t)
	logs.remove("paddock.synced")
	m.versionDir().remove("paddock.json")
	old := t.TempDir()
	logs.check(os.CopyFS(old, os.DirFS(m.config.Settings["dataLogDir"])))
	m.start().dial().do(create("/later", ""))
	m.stop()
	m.config.Settings["dataLogDir"] = old
	m.refusesUntouched("holds only logs from before Paddock's")
}
