package config

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// FuzzIDFile checks that a server takes no id but one whose digits its myid holds.
func FuzzIDFile(f *testing.F) {
	for _, text := range []string{"1\n", "\ufeff\r\n 007 \r\n# ours", "\xff\xfe1\x002\x00", "-1", "9223372036854775807"} {
		f.Add(text)
	}
	c := Config{Storage: Storage{DataDir: f.TempDir()}}
	f.Fuzz(func(t *testing.T, text string) {
		testkit.CheckAllocations(t, len(text))
		if err := os.WriteFile(c.idFile(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		narrow := strings.ReplaceAll(text, "\x00", "") // UTF-16 has a zero beside each digit.
		if id, _, err := c.findID(); err == nil && (id < 0 || !strings.Contains(narrow, strconv.FormatInt(id, 10))) {
			t.Fatalf("%q gave the id %d", text, id)
		}
	})
}
