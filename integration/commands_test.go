//go:build interop

package integration

import (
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
