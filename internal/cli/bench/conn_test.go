package bench

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func idleConn(cfg Config) *conn {
	c := newConn(nil, newTemplates("/root", cfg), cfg)
	c.tally = newMeter().tally(0)
	return c
}

func appendReply(b []byte, xid int32, bodySize int) []byte {
	return append(proto.ReplyHeader{Xid: xid}.AppendFrame(b, bodySize), emptyBody[:bodySize]...)
}

var emptyBody [200]byte

func TestABatchAllocatesNothing(t *testing.T) {
	c := idleConn(Config{InFlight: 64, Znodes: 1000, ValueSize: 100, WritePercent: 50})
	allocations := testing.AllocsPerRun(10, func() {
		c.out = c.out[:0]
		c.compose(0)
		for i := c.answered.Load(); i < c.sent; i++ {
			c.in = appendReply(c.in, xidOf(i), proto.StatSize)
		}
		if err := c.countReplies(1); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 || c.answered.Load() != 11*64 {
		t.Errorf("%v allocations a batch, for %d replies", allocations, c.answered.Load())
	}
}

func TestWritesComeInTheirShare(t *testing.T) {
	const requests = 10_000
	for percent, slack := range map[int]int{0: 0, 10: 100, 100: 0} {
		c := idleConn(Config{InFlight: 1, Znodes: 10, WritePercent: percent})
		c.values.random.Seed(1, 2)
		writes := 0
		for range requests {
			var req proto.Request
			if err := req.Decode(c.frames.appendRequest(nil, 1, c.values)[lengthSize:]); err != nil {
				t.Fatal(err)
			}
			if req.Op == proto.OpSetData {
				writes++
			}
		}
		if want := requests * percent / 100; writes < want-slack || writes > want+slack {
			t.Errorf("%d%% of %d gave %d writes", percent, requests, writes)
		}
	}
}

func TestWrongRepliesFailTheConnection(t *testing.T) {
	for name, reply := range map[string][]byte{
		"out of turn": appendReply(nil, 2, proto.StatSize),
		"short value": appendReply(nil, 1, lengthSize+99+proto.StatSize),
		"text":        []byte("HTTP/1.1 400 Bad Request\r\n"),
	} {
		c := idleConn(Config{InFlight: 2, Znodes: 1, ValueSize: 100})
		c.compose(0)
		c.in = append(c.in, reply...)
		if err := c.countReplies(1); err == nil || !strings.Contains(err.Error(), "expected the reply to xid 1") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestHexDigitsAgreeWithFmt(t *testing.T) {
	for b := range uint64(256) {
		got := string(binary.LittleEndian.AppendUint64(nil, hexDigits(b*0x0101010101010101)))
		if want := strings.Repeat(fmt.Sprintf("%x", b&0xf), 8); got != want {
			t.Errorf("%#x gives %s, want %s", b, got, want)
		}
	}
}
