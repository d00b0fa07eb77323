package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func FuzzShellVariables(f *testing.F) {
	f.Add("A=1\nexport B=\"$A ${C:-'d'} $((A+1))\" C\nB+=${B#1}\n")
	f.Add("if true; then A=$(date); fi; unset B; . other; C=(1 2)")
	f.Add("A=xx\n" + strings.Repeat("A=$A$A\n", 40))
	f.Add("A=xx\n" + strings.Repeat("A=$A$A\n", 13) + "A=${A//x/$A}")
	f.Add("f() { [ -n \"$1\" ] && return; : ${A:=1}; f; }; f; [[ ! $A == b ]] || read A; for B in 1; do A+=\" $B\"; done")
	f.Add("A=xx\n" + strings.Repeat("a && A=\"$A $A\"\n", 40))
	f.Add("() nameless")
	for _, value := range []string{"<(date)", "@(a|b)", "${B@x}", "${B@P}", "${B@A}", "${B@k}", "${B:1:-5}", "${!B*}", "${B[-1]}", "$((1/0 + B++))", "${B:=1}", "${!B}", "${B/[/a}", "${B^^[}", "$((B[1]=2))"} {
		f.Add("B=abc\nA=" + value)
	}
	path := filepath.Join(f.TempDir(), "env.sh")
	f.Fuzz(func(t *testing.T, script string) {
		if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
		const expansions = maxScriptBytes >> 5 // They may cost some tens of times their own limit.
		testkit.CheckAllocations(t, len(script)+expansions)
		env := map[string]string{}
		if _, err := readScripts(env, func(_, _ string) bool { return true }, path); err != nil && !strings.Contains(err.Error(), path) {
			t.Fatalf("%q does not name the file", err)
		}
		for name, value := range env {
			if len(value) > 8*maxScriptBytes {
				t.Fatalf("%s has %d bytes", name, len(value))
			}
		}
	})
}
