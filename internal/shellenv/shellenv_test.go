package shellenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func source(t *testing.T, script string) (flags string, unread []string, err error) {
	path := filepath.Join(t.TempDir(), "java.env")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"FLAGS": "old"}
	unread, err = Source(path, env, func(name string) bool { return name == "FLAGS" })
	return env["FLAGS"], unread, err
}

func TestAssignmentsAreFollowed(t *testing.T) {
	for script, want := range map[string]string{
		"":                                    "old",
		"#!/bin/sh\nFLAGS=new # why":          "new",
		"export FLAGS=\"$FLAGS \\\n-Da=b\"":   "old -Da=b",
		"A='x y'; FLAGS+=\" ${A} ${B:-z}\"":   "old x y z",
		"FLAGS=new\nexport FLAGS":             "new",
		"FLAGS=":                              "",
		"\ufeffFLAGS=new\r\nA=1\r\n":          "new",
		"HOME=$(exit 1)\nulimit -n 9\nA=(1)":  "old",
		"FLAGS=$(date)\nFLAGS=known":          "known",
		"if true; then A=1; fi\nFLAGS='$(a)'": "$(a)",
	} {
		if got, _, err := source(t, script); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", script, got, err, want)
		}
	}
}

func TestValueInDoubtIsRefused(t *testing.T) {
	for script, want := range map[string]string{
		"\nFLAGS=$(cat flags)":                      "java.env:2: only a shell could tell the value of FLAGS",
		"A=`hostname`\nFLAGS=-Dhost=$A":             "java.env:2: only a shell",
		"if [ -f x ]; then\nexport FLAGS=a\nfi":     "java.env:2: only a shell",
		"test -f x && FLAGS=a":                      "java.env:1: only a shell",
		"FLAGS=<(date)":                             "java.env:1: only a shell",
		"unset FLAGS":                               "java.env:1: only a shell",
		"FLAGS=\"open":                              "correct the script",
		strings.Repeat("#", maxBytes+1):             "larger than 1 MiB",
		strings.Repeat("FLAGS=$FLAGS$FLAGS\n", 100): "larger than 1 MiB",
	} {
		if _, _, err := source(t, script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", script, err, want)
		}
	}
}

func TestOtherScriptIsReportedUnread(t *testing.T) {
	_, unread, err := source(t, "A=1\n[ -f more ] && . ./more")
	if err != nil || len(unread) != 1 || !strings.HasSuffix(unread[0], "java.env:2") {
		t.Errorf("got %q, %v", unread, err)
	}
}
