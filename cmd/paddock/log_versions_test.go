package main

import (
	"strings"
	"testing"
)

func TestLogListsAZnodesVersionsNewestFirst(t *testing.T) {
	m := newMistakenDelete(t)
	versions := func(flags string) []string { return append([]string{"log", "--versions"}, strings.Fields(flags)...) }
	for flags, want := range map[string]string{
		"--path=/app/a":                         "0x7 0x4",
		"--path=/app/a --limit=1":               "0x7",
		"--path=/app/a --limit=1 --type=create": "0x4",
		"--path=/app/a --to-zxid=0x6":           "0x4",
		"--path=/app/a --from-zxid=0x5":         "0x7",
		"--path=/app/a --session=0x1":           "",
		"--path=/app":                           "0x3",
		"--path=/app --deleted-children":        "0xa 0x8 0x7 0x3",
		"--path=/app/lock/ --timeline=1":        "0xa 0x6",
		"--path=/app/never":                     "",
	} {
		if got := zxidsIn(m.succeeds(versions(flags)...)); got != want {
			t.Errorf("%s lists %q, want %q", flags, got, want)
		}
	}
	for _, flags := range []string{"--data", "--data --json"} {
		flags += " --path=/app/a --to-zxid=0x4"
		if got, want := m.succeeds(versions(flags)...), m.succeeds(strings.Fields("log "+flags)...); got != want {
			t.Errorf("a version is shown as %q, and its transaction as %q", got, want)
		}
	}
	for flags, says := range map[string]string{
		"":                           "name it with --path",
		"--path=/app --limit=0":      "at least 1",
		"--path=/app --timeline=3":   "has no timeline 3",
		"--path=/app -Dbucket.url=":  "bucket.url",
		"--path=/app --data-dir=any": "[data-dir versions] were all set",
	} {
		wantText(t, m.fails(versions(flags)...), says)
	}
	wantText(t, m.fails("log", "--limit=5"), "only for --versions")

	m.succeeds("restore", "--to-zxid=6", "--yes")
	if got := zxidsIn(m.succeeds(versions("--path=/app/a")...)); got != "0x4" {
		t.Errorf("after the delete was undone, it lists %q", got)
	}
	if got := zxidsIn(m.succeeds(versions("--path=/app/a --to-zxid=0x7")...)); got != "0x7 0x4" {
		t.Errorf("up to the delete that was undone, it lists %q", got)
	}
}
