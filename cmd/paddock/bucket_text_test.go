package main

import (
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/purge"
)

const steering = "\x1b[2J\u009b\nforged"

func expectOnlyText(t *testing.T, output string, times int) {
	t.Helper()
	if strings.Count(output, `\x1b[2J\u009b\nforged`) != times || strings.ContainsAny(output, "\x1b\u009b") {
		t.Errorf("want the text escaped %d times, got %q", times, output)
	}
}

func TestTextFromTheBucketSteersNoTerminal(t *testing.T) {
	var status bucket.Status
	status.Timeline.Cluster, status.Timeline.Origin = steering, steering
	var purged purgeResult
	purged.Deletions = []purge.Deletion{{Key: steering, Reason: steering}}
	verified := bucket.Verification{Damage: []bucket.Damage{{Key: steering, Reason: steering}}}
	var out strings.Builder
	for _, err := range []error{printBucketStatus(&out, status), purged.print(&out), printVerification(&out, verified)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	expectOnlyText(t, out.String(), 6)
}

func TestErrorSteersNoTerminal(t *testing.T) {
	expectOnlyText(t, newShell(t).fails("inspect", steering), 1)
}
