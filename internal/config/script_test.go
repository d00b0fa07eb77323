package config

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// source reads script beside another, which adds a word. In FLAGS, all matters but options that start with -X.
func source(t *testing.T, script string) (flags string, unread []string, err error) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"java.env": script, "more": "FLAGS+=' more'\nreturn\nFLAGS=never"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env := map[string]string{"FLAGS": "old"}
	unread, err = readScripts(env, func(name, start string) bool { return name == "FLAGS" && !strings.HasPrefix(start, "-X") }, "absent", "java.env")
	return env["FLAGS"], unread, err
}

func TestValueIsWhatBashMakes(t *testing.T) {
	for _, script := range []string{
		"",
		"#!/bin/sh\nFLAGS=new # why",
		"export FLAGS=\"$FLAGS \\\n-Da=b\"",
		"A='x y'; FLAGS+=\" ${A} ${B:-z} ${A#x } $((1+2)) \\$ '\"\\ a",
		"FLAGS=new\nexport FLAGS",
		"FLAGS=",
		"unset FLAGS",
		"A=$(exit 1)\numask 022\nA=(1)",
		"FLAGS=$(date)\nFLAGS=known",
		"if true; then A=1; fi\nFLAGS='$(a)'",
		"FLAGS=a true; (FLAGS=b); FLAGS=c | true",
		`: "${A:=1}" ${FLAGS:=new}; FLAGS+=$A`,

		"if [ -f more ]; then FLAGS=a; else FLAGS=b; fi",
		"if [ -d more ]; then FLAGS=a; elif test ! -e absent; then FLAGS=b; else FLAGS=c; fi",
		`[ "x$A" = x ] && FLAGS+=" a" ; [ "$FLAGS" != old ] || FLAGS+=" b"`,
		`[ -z "$A" ] && [ -r more ] && { FLAGS=a; }; ! [ "$A" ] || FLAGS=b`,
		`[[ -n $A ]] && FLAGS=a; [[ ! $FLAGS == old ]] || FLAGS+=b`,
		`date >/dev/null && [ -f absent ] && FLAGS=a`,
		`[ -n "$FLAGS" ] && return; FLAGS=a`,
		"[ -f more ] && . ./more; source ./absent; FLAGS+=' last'",
		`add() { FLAGS+=" a"; return; FLAGS=b; }; FLAGS=new; add; add`,
	} {
		got, unread, err := source(t, script)
		bash := exec.Command("bash", "-c", `. ./java.env; printf %s "$FLAGS"`)
		bash.Env = []string{"FLAGS=old", "PATH=" + os.Getenv("PATH")}
		want, bashErr := bash.Output()
		if got != string(want) || unread != nil || err != nil || bashErr != nil {
			t.Errorf("%q: got %q, %q, %v; want %q, %v", script, got, unread, err, want, bashErr)
		}
	}
}

func TestWordInDoubtIsLeftOutIfItDoesNotMatter(t *testing.T) {
	for script, want := range map[string]string{
		"# why\rFLAGS=new\r":                                       "new",
		"\ufeffFLAGS=new\r\nA=1\r\n":                               "new",
		`FLAGS="a -Xhost=$(hostname) -X$HOSTNAME b"`:               "a b",
		"M=`free`; FLAGS=\"-Xmx$((M / 2))m ${FLAGS:-}\"":           "old",
		`if [ "$1" = start ]; then FLAGS="-Xa $FLAGS -Xb"; fi`:     "old",
		`case $(uname) in Linux) A="-Xa ";; esac; FLAGS="${A}new"`: "new",
		`grep -q a b && A=" -Xa"; FLAGS="new$A"`:                   "new",
		`for a in 1 2; do FLAGS+=" -X$a"; done`:                    "old",
	} {
		if got, _, err := source(t, script); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", script, got, err, want)
		}
	}
}

func TestWordInDoubtIsRefusedIfItMatters(t *testing.T) {
	for script, want := range map[string]string{
		"\nFLAGS=$(cat flags)":                       "java.env:2: only a shell could tell the value of a word in FLAGS",
		"A=`hostname`\nFLAGS=-Dhost=secret$A":        "java.env:1: only a shell could tell the value of -Dhost in FLAGS",
		"if grep -q a b; then\nexport FLAGS=-Xa\nfi": "java.env:2: only a shell",
		`[ "$HOSTNAME" = a ] && FLAGS+=" a"`:         "java.env:1: only a shell",
		`[ -n $A ] && FLAGS=a`:                       "java.env:1: only a shell",
		`[[ $FLAGS == o* ]] && FLAGS=a`:              "java.env:1: only a shell",
		"A=$(date)\nFLAGS=${A#x}":                    "java.env:2: only a shell",
		"date || return\nFLAGS=a":                    "java.env:2: only a shell",
		"date && . ./more":                           "more:1: only a shell",
		"read FLAGS":                                 "java.env:1: only a shell",
		"FLAGS=<(date)":                              "java.env:1: only a shell",
		"FLAGS=\"open":                               "correct the script",
		". ./java.env":                               "reads itself",
		strings.Repeat("#", maxScriptBytes+1):        "more than 1 MiB",
		strings.Repeat("FLAGS=$FLAGS$FLAGS\n", 100):  "more than 1 MiB",
	} {
		if _, _, err := source(t, script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", script, err, want)
		}
	}
}

func TestScriptThatCannotBeFoundIsReportedUnread(t *testing.T) {
	_, unread, err := source(t, "A=1\n. \"$(dirname \"$0\")/more\"\neval $A")
	if want := []string{"java.env:2", "java.env:3"}; err != nil || !slices.Equal(unread, want) {
		t.Errorf("got %q, %v; want %q", unread, err, want)
	}
}
