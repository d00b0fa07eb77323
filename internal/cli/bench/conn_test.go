package bench

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func idleConn(cfg Config) *conn {
	c := newConn(nil, newTemplates("/root", cfg).script(NewValues(cfg.ValueSize)), cfg.InFlight)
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
			c.in = appendReply(c.in, xidOf(i), c.call(i).expected.BodySize)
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
		values := NewValues(0)
		values.random.Seed(1, 2)
		script := newTemplates("/root", Config{Znodes: 10, WritePercent: percent}).script(values)
		writes := 0
		for range requests {
			var req proto.Request
			frame, _ := script(nil)
			if err := req.Decode(frame[lengthSize:]); err != nil {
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
		"a write's":   appendReply(nil, 1, proto.StatSize),
		"stray event": appendReply(appendReply(nil, proto.XidEvent, 20), 1, lengthSize+100+proto.StatSize),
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

func TestAReplyNeedsItsEventAndASizeInItsRange(t *testing.T) {
	event, ping := appendReply(nil, proto.XidEvent, 20), appendReply(nil, proto.XidPing, 0)
	for name, test := range map[string]struct {
		before   []byte
		bodySize int
		isRight  bool
	}{
		"shortest":     {event, 10, true},
		"longest":      {event, 12, true},
		"after a ping": {slices.Concat(event, ping), 10, true},
		"too short":    {event, 9, false},
		"too long":     {event, 13, false},
		"no event":     {nil, 10, false},
		"two events":   {slices.Concat(event, event), 10, false},
	} {
		c := idleConn(Config{InFlight: 1})
		c.script = func(b []byte) ([]byte, Expected) {
			return append(b, endMarker...), Expected{BodySize: 10, Slack: 2, FollowsEvent: true}
		}
		c.compose(0)
		c.in = appendReply(slices.Clone(test.before), 1, test.bodySize)
		if err := c.countReplies(1); (err == nil) != test.isRight || (c.answered.Load() == 1) != test.isRight {
			t.Errorf("%s: %d answered, %v", name, c.answered.Load(), err)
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
