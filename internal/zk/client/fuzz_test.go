package client

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// FuzzCredentialsFile checks that what is accepted reads the same once it is saved cleanly.
func FuzzCredentialsFile(f *testing.F) {
	f.Add("\ufeff# ours\r\ndigest:user:pass:word \r\n\r\nx509:a")
	f.Add("\xff\xfea\x00:\x00b\x00\n\x00")
	file := filepath.Join(f.TempDir(), "credentials")
	f.Fuzz(func(t *testing.T, text string) {
		testkit.CheckAllocations(t, len(text))
		read := func(text string) ([]Credential, error) {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return ReadCredentials(nil, file)
		}
		first, err := read(text)
		if err != nil {
			return
		}
		lines := []string{"# clean"}
		for _, c := range first {
			lines = append(lines, c.Scheme+":"+c.Secret)
		}
		if again, err := read(strings.Join(lines, "\n")); err != nil || !slices.Equal(first, again) {
			t.Fatalf("%q came back as %q (%v)", first, again, err)
		}
	})
}
