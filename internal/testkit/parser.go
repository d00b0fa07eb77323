package testkit

import (
	"fmt"
	"strings"
	"testing"
)

// CheckParser wants each text to give a result that prints as shown or, after "!", an error that says so.
func CheckParser[T any](t *testing.T, parse func(string) (T, error), format string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got, err := parse(text)
		if says, fails := strings.CutPrefix(want, "!"); fails && (err == nil || !strings.Contains(err.Error(), says)) ||
			!fails && (err != nil || fmt.Sprintf(format, got) != want) {
			t.Errorf("%q gave "+format+", %v; want %s", text, got, err, want)
		}
	}
}
