//go:build interop

package integration

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

const shellScript = `import ../internal/cli/shell/testdata/subtree-v1.json
export /app
tree /app
du -d 2 /app
ls -R /app
get -x /app/binary
create -s /app/
create -c /app/container
create -t 600000 /app/ttl
create -e /app/ephemeral
getEphemerals /app
getAllChildrenNumber /app
export /app
addWatch /app
set /app changed
removewatches /app
setquota -n 50 /app
setquota -B 9000 /app
listquota /app
delquota /app
addauth digest ann:secret
setAcl /app auth::cdrwa,world:anyone:r
getAcl /app
sync /app
setAcl -R /app/container auth::cdrwa
deleteall /app/container
ls /app
connect SERVER/app
create /config-old/inside
tree
`

func TestOperatorsCommandsWorkAgainstApache(t *testing.T) {
	t.Parallel()
	run := func(script string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), rig.PaddockBinary(t), args...)
		cmd.Stdin = strings.NewReader(script)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v\n%s", args, err, out)
		}
		return string(out)
	}
	shows := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("want %q in:\n%s", part, text)
			}
		}
	}
	settings := rig.Settings{"extendedTypesEnabled": "true", "4lw.commands.whitelist": "srvr"}
	e := rig.NewEnsemble(t, rig.Paddock, 2, settings)
	apache := e.AddObserver(rig.Apache)
	for _, m := range e.Members {
		for _, listed := range e.Members {
			key, _, _ := strings.Cut(listed.Line(), "=")
			m.Settings[key] += ";" + listed.Addr
		}
	}
	e.Start(e.Members...)
	alone := rig.NewPaddock(t, settings).Start()

	shows(run("", "status", "--timeout=90s", apache.Addr), append(e.Addrs(), "leader", "follower", "observer")...)
	shows(run("", "health", "--timeout=90s", apache.Addr), "ready")
	runScript := func(addr string) string {
		t.Helper()
		return run(strings.Replace(shellScript, "SERVER", addr, 1), "shell", "--timeout=90s", "-s", addr)
	}
	got := runScript(apache.Addr)
	shows(got, "NodeDataChanged /app\n", "Ephemeral znodes left out: 1", "byteHardLimit=9000")
	if diff := cmp.Diff(got, runScript(alone.Addr)); diff != "" {
		t.Errorf("(-Apache +Paddock):\n%s", diff)
	}
	shows(run("", "inspect", apache.Files("snapshot.*")[0]), "/zookeeper/quota")
}

func TestListingsAreTheSameFromApache(t *testing.T) {
	t.Parallel()
	// The names of /t/wide fill three pages. The script's own session keeps the ephemerals.
	script := []string{"create /t", "create /t/wide", "create /t/é", "create -e /t/é/~", `create "/t/a, b"`, "create /t/a", "create /t/a/\u202e"}
	for i := range 600 {
		script = append(script, fmt.Sprintf("create %s /t/wide/%03d%04000d", map[bool]string{true: "-e"}[i%7 == 0], i*37%600, 0))
	}
	script = append(script, "ls /t", "ls /t/wide", "ls -e /t/wide", "ls -p -n 300 --after 1 /t/wide", "ls -n 2 --after a /t", "ls -R /t",
		"ls -R -e /t", "tree /t", "du /t", "export /t", "setAcl -R /t world:anyone:cdra", "deleteall /t/é", "deleteall /t/wide", "ls -R /t",
		"create /t/closed x world:anyone:ca", "create /t/closed/x")
	outcomes := func(addr string) (all []string) {
		for _, args := range [][]string{nil, {"ls", "/t"}, {"tree", "/t"}, {"--auth", "digest:ann:secret", "ls", "-R", "/t"}, {"--auth", "nope:x", "ls", "/t"}, {"deleteall", "/t"}, {"deleteall", "/t/a"}, {"ls", "/t"}} {
			cmd := exec.CommandContext(t.Context(), rig.PaddockBinary(t), append([]string{"shell", "--timeout=90s", "-s", addr}, args...)...)
			cmd.Stdin = strings.NewReader(strings.Join(script, "\n"))
			out, err := cmd.CombinedOutput()
			all = append(all, fmt.Sprint(strings.ReplaceAll(string(out), strings.Repeat("0", 4000), "…"), err))
		}
		return all
	}
	apache := rig.NewApache(t, nil).Start()
	want := outcomes(apache.Addr)
	if diff := cmp.Diff(want, outcomes(rig.NewPaddock(t, nil).Start().Addr)); diff != "" {
		t.Errorf("(-Apache +Paddock):\n%s", diff)
	}
	for i, end := range []string{"<nil>", "[a, a, b, closed]\n<nil>", "status 6", "status 6", "status 6", "status 6", "<nil>", "[a, b, closed]\n<nil>"} {
		if !strings.HasSuffix(want[i], end) {
			t.Errorf("command %d ended %q, want %q", i, want[i][max(0, len(want[i])-200):], end)
		}
	}
	// A znode that a client has put where Paddock's features are must not pass for them.
	lister := exec.CommandContext(t.Context(), rig.PaddockBinary(t), "shell", "--timeout=90s", "-s", apache.Addr)
	lister.Stdin = strings.NewReader("create /zookeeper/paddock\ncreate /zookeeper/paddock/features x\nls /zookeeper/paddock")
	if out, err := lister.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), "[features]\n") {
		t.Errorf("%s (%v)", out, err)
	}
}
