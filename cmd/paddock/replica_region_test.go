package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// runbook returns the commands of the manual's section on losing a region, in order.
func runbook(t *testing.T) (commands [][]string) {
	manual, err := os.ReadFile("../../docs/replicas.md")
	must(t, err)
	_, section, _ := strings.Cut(string(manual), "\n## Losing a region\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, line := range regexp.MustCompile(`(?m)^ {4,}paddock (.*)$`).FindAllStringSubmatch(section, -1) {
		commands = append(commands, strings.Fields(line[1]))
	}
	if len(commands) != 6 {
		t.Fatalf("the runbook has the commands %q", commands)
	}
	return commands
}

func fillIn(command []string, word, value string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(command, " "), word, value))
}

func TestRunbookForLosingARegion(t *testing.T) {
	t.Parallel()
	for _, durability := range []string{"async", "sync"} {
		t.Run(durability, func(t *testing.T) {
			t.Parallel()
			followRunbook(newShell(t), durability)
		})
	}
}

func followRunbook(s *shell, durability string) {
	t, commands := s.t, runbook(s.t)
	restore, restoreTo, serve, status, retire, fence := commands[0], commands[1], commands[2], commands[3], commands[4], commands[5]
	s.mkdir("old-bucket")
	oldAddrs := s.writeEnsemble("old.cfg", "old-bucket", 3)
	s.writeEnsemble("standby.cfg", "copy", 3)
	s.write("old.cfg", s.read("old.cfg")+"dataDir=data\nbucket.durability="+durability+"\n")
	s.write("standby.cfg", s.read("standby.cfg")+"dataDir=data\nbucket.durability="+durability+"\nbucket.recovery=manual\n")
	startOld := func() (members []*process) {
		for id := 1; id <= 3; id++ {
			members = append(members, s.startMember("old.cfg", id))
		}
		return members
	}
	old := startOld()
	w := old[0].writer()
	w.must(persistent("/app", ""))
	w.must(creation("/app/lock", "", proto.Ephemeral))
	var tips []int64
	for _, name := range []string{"kept", "late", "stranded", "uncopied"} {
		tips = append(tips, w.must(persistent("/app/"+name, "")).Zxid)
		s.awaitHeartbeatAt("old-bucket", tips[len(tips)-1]) // So each has a segment of its own.
	}
	for _, member := range old {
		member.stop(os.Kill, killedBySignal)
	}
	must(t, os.CopyFS(s.path("copy"), os.DirFS(s.path("old-bucket"))))
	for _, after := range []int64{tips[0], tips[2]} {
		segments, err := filepath.Glob(s.path(fmt.Sprintf("copy/1/[ls][ol][go]*/%016x-*", after)))
		if must(t, err); len(segments) != 1 {
			t.Fatalf("after %#x come %q", after, segments)
		}
		must(t, os.Remove(segments[0]))
	}
	replica := s.startReplica("standby.cfg", "-Dbucket.maxStaleness=0")
	replica.writer().wantContents("/app", "/app= /app/kept= /app/lock=")

	reachable := regexp.MustCompile(`--to-zxid (0x\w+)`).FindStringSubmatch(s.fails(restore...))
	if reachable == nil || reachable[1] != fmt.Sprintf("%#x", tips[0]) {
		t.Fatalf("the restore offers %q, and the copy leads to %#x", reachable, tips[0])
	}
	wantText(t, s.succeeds(fillIn(restoreTo, "ZXID", reachable[1])...), "3 transactions, up to "+fmt.Sprintf("%#x", tips[3]))
	var members []*process
	for id := 1; id <= 3; id++ { // They share a machine, and so not a folder.
		members = append(members, s.start(append(fillIn(serve, "ID", fmt.Sprint(id)), fmt.Sprint("-DdataDir=standby-", id))...))
	}
	for _, member := range members {
		member.writer().wantContents("/app", "/app= /app/kept=")
	}
	wantText(t, s.succeeds(status...), "leader")
	members[0].create("/app/new")
	replica.awaitLog("timeline=3")
	s.awaitText("[kept, new]", "shell", "-s", replica.addr(), "ls", "/app")

	// The old region's servers come back before anyone can stop them.
	old = startOld()
	old[0].addr()
	s.succeeds(retire...)
	s.succeeds(fence...)
	wantOut := func(members []*process) {
		testkit.Await(t, "the old members to stay out", func() error {
			if !slices.ContainsFunc(members, func(p *process) bool { return strings.Contains(p.stderr(), "is retired") }) {
				return fmt.Errorf("none has found the prefix retired:\n%s", members[0].stderr())
			}
			return nil
		})
		for i, member := range members {
			wantText(t, s.fails("health", oldAddrs[i]), "not ready")
			member.stop(os.Kill, killedBySignal)
		}
	}
	wantOut(old)
	wantOut(startOld())
	wantText(t, s.succeeds("log", "old.cfg", "--timeline", "1", "--from-zxid", reachable[1]), "/app/late", "/app/uncopied")
}

func (s *shell) awaitHeartbeatAt(bucket string, zxid int64) {
	s.t.Helper()
	testkit.Await(s.t, "a heartbeat", func() error {
		claims, err := filepath.Glob(s.path(bucket + "/owners/*.json"))
		must(s.t, err)
		for _, claim := range claims {
			if text, _ := os.ReadFile(claim); strings.Contains(string(text), fmt.Sprintf(`"zxid":"%#x"`, zxid)) { // An earlier one is soon deleted.
				return nil
			}
		}
		return fmt.Errorf("none of %q is at %#x", claims, zxid)
	})
}
