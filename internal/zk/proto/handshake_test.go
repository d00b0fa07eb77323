package proto

import (
	"encoding/hex"
	"strings"
	"testing"
)

// Each start is what ClickHouse 26.7 sent with those settings. The length is 45 whatever follows.
func TestHellosAreClickHouses(t *testing.T) {
	rest := "0000000000000000" + "00007530" + "0000000000000000" + "00000010" + strings.Repeat("00", PasswordSize) + "01"
	for start, framing := range map[string]Framing{
		"0000002d0000000b00":   {Xid64: true},
		"0000002d0000000b01":   {Xid64: true, Compressed: true},
		"0000002d0000000c0000": {Traced: true},
		"0000002d0000000c0100": {Traced: true, Xid64: true},
	} {
		frame, _ := hex.DecodeString(start + rest)
		hello, err := DecodeConnectRequest(frame[4:])
		if err != nil || hello.Framing != framing || hello.TimeoutMs != 30_000 || !hello.ReadOnly {
			t.Errorf("%s gave %+v (%v)", start, hello, err)
		}
		if got := hex.EncodeToString(hello.AppendFrame(nil)); got != start+rest {
			t.Errorf("%s came back as %s", start, got)
		}
		if got := hello.Response().Version; got != int32(frame[7]) {
			t.Errorf("%s is answered with version %d", start, got)
		}
	}
}
