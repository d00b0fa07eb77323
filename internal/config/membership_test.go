package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func TestWhichAddressesTwoMembersMayShare(t *testing.T) {
	for _, c := range []struct{ first, second, shared string }{
		{"127.0.0.1:1:2;127.0.0.1:9", "127.0.0.1:3:4;127.0.0.1:9", ""},
		{"localhost:1:2;LocalHost:9", "localhost:3:4;localhost:9", ""},
		{"[::1]:1:2;[::1]:9", "[::1]:3:4;[::1]:9", ""},
		{"0.0.0.0:1:2;9", "0.0.0.0:3:4;9", ""},
		{"a:1:2;127.0.0.1:9", "b:1:2;127.0.0.1:9", ""},
		{"a:1:2;balancer:9", "b:1:2;balancer:9", ""},

		{"a:1:2;a:9", "a:3:4;A:9", "a:9"},
		{"127.0.0.1:1:2;9", "127.0.0.1:3:2;9", "127.0.0.1:2"},
		{"127.0.0.1:1:2;127.0.0.1:3", "127.0.0.1:3:4;127.0.0.1:9", "127.0.0.1:3"},
		{"127.0.0.1:1:2;127.0.0.1:9", "127.0.0.1:3:4;127.0.0.1:2", "127.0.0.1:2"},
	} {
		first, second := "server.1="+c.first, "server.2="+c.second
		present, err := ensemble.ParseMembership(first)
		if err != nil {
			t.Fatal(err)
		}
		_, _, inFile := Parse(from("zoo.cfg", limits+first+"\n"+second))
		_, inWhole := ensemble.Reconfigure(&ensemble.Config{}, present.Members, nil, nil, []byte(first+","+second))
		_, inJoining := ensemble.Reconfigure(&ensemble.Config{}, present.Members, []byte(second), nil, nil)
		for way, err := range map[string]error{"zoo.cfg": inFile, "a whole list": inWhole, "a server that joins": inJoining} {
			if c.shared == "" && err != nil || c.shared != "" && !strings.Contains(fmt.Sprint(err), "already uses the address "+c.shared) {
				t.Errorf("%s and %s, in %s: got %v, want a conflict over %q", first, second, way, err, c.shared)
			}
		}
	}
}
