package config

import (
	"strings"
	"testing"
)

func TestClientAddrs(t *testing.T) {
	const trio = "initLimit=5\nsyncLimit=5\nserver.3=c:1:2;[::1]:30\n"
	for settings, want := range map[string]string{
		"clientPort=10":                        "localhost:10",
		"clientPort=10\nclientPortAddress=::1": "[::1]:10",
		"clientPort=0":                         "",

		trio + "server.1=a:1:2;10\nserver.2=b:1:2":                                  "a:10 [::1]:30",
		trio + "server.1=a:1:2\nserver.2=b:1:2;0.0.0.0:20\nclientPort=10":           "a:10 b:20 [::1]:30",
		trio + "server.1=a:1:2\nserver.2=b:1:2\nclientPort=10\nclientPortAddress=b": "b:10 a:10 [::1]:30",
	} {
		c, _, err := Parse(from("zoo.cfg", "dataDir=/data\n"+settings))
		if got := strings.Join(c.ClientAddrs(), " "); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", settings, got, err, want)
		}
	}
}
