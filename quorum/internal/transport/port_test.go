package transport

import (
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func TestAPortIsBoundOnceOnEveryInterface(t *testing.T) {
	all := bindAddrs(&ensemble.Config{ListenOnAllIPs: true}, []string{"a:1", "b:1", "c:2"})
	wildcard := bindAddrs(&ensemble.Config{}, []string{"0.0.0.0:1", "b:1", "c:2"})
	if !slices.Equal(all, []string{":1", ":2"}) || !slices.Equal(wildcard, []string{"0.0.0.0:1", "c:2"}) {
		t.Errorf("got %q and %q", all, wildcard)
	}
}
