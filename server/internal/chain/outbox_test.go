package chain

import (
	"bytes"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func newTestBudget(size int64) *Budget {
	return NewBudget(&config.Config{Network: config.Network{MaxMemory: size}}, new(metrics.Port), slog.New(slog.DiscardHandler))
}

func share(body []byte) splice {
	return splice{shared: &sharedBody{pieces: [][]byte{body}, size: len(body)}}
}

// withOutbox runs test against a running outbox. Its connection has no buffer,
// so a write waits until client reads.
func withOutbox(t *testing.T, test func(t *testing.T, o *Outbox, client net.Conn)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, client := net.Pipe()
		o := NewOutbox(server, newTestBudget(1<<30))
		defer o.Close()
		o.Start(func(write func()) { go write() })
		test(t, o, client)
	})
}

func TestFramesArriveWholeAndInOrderBeforeAHangUp(t *testing.T) {
	withOutbox(t, func(t *testing.T, o *Outbox, client net.Conn) {
		const frames = 2000
		received := make(chan []byte)
		go func() {
			all, _ := io.ReadAll(client)
			received <- all
		}()
		random := rand.New(rand.NewPCG(1, 0))
		var want []byte
		for i := range frames {
			h, body := proto.ReplyHeader{Xid: proto.XidEvent, Zxid: int64(i)}, bytes.Repeat([]byte{byte(i)}, random.IntN(300))
			want = append(h.AppendFrame(want, len(body)), body...)
			from, to := len(body)/3, len(body)/2
			around, middle := slices.Concat(body[:from], body[to:]), share(body[from:to])
			switch middle.at = from; random.IntN(4) {
			case 0:
				o.SendSpliced(h, around, middle)
			case 2:
				o.SendSpliced(h, around, splice{at: from, data: body[from:to]})
				clear(body)
			case 1:
				o.Send(h, body)
				clear(body)
			default:
				o.SendEvent(h.Zxid, body)
				clear(body)
			}
			switch random.IntN(10) {
			case 0:
				o.Flush()
			case 1:
				o.Wake()
			}
		}
		o.HangUp()
		if got := <-received; !bytes.Equal(got, want) || o.Frames() != frames {
			t.Errorf("%d frames of %d bytes arrived, and differ from the %d bytes sent", o.Frames(), len(got), len(want))
		}
	})
}

func TestQueueingDoesNotDisturbAWriteInProgress(t *testing.T) {
	withOutbox(t, func(t *testing.T, o *Outbox, client net.Conn) {
		send := func(round byte) {
			o.Send(proto.ReplyHeader{}, []byte{round})
			o.Send(proto.ReplyHeader{}, []byte{round})
		}
		send(0)
		for round := range byte(5) {
			o.Wake()
			synctest.Wait()
			send(round + 1)
			got := make([]byte, 100)
			// A read takes one write, so this shows coalescing too.
			if n, err := client.Read(got); n != 2*(frameOverhead+1) || got[frameOverhead] != round {
				t.Fatalf("round %d: read %x, %v", round, got[:n], err)
			}
			synctest.Wait()
		}
	})
}

func TestBacklogLastsUntilAFlush(t *testing.T) {
	withOutbox(t, func(t *testing.T, o *Outbox, client net.Conn) {
		if o.SendSpliced(proto.ReplyHeader{}, nil, share(make([]byte, backlogBytes-frameOverhead))); o.Room() != 0 {
			t.Error("backlogged at the limit")
		}
		if o.Send(proto.ReplyHeader{}, make([]byte, 3*backlogBytes)); o.Room() >= 0 {
			t.Error("not backlogged past the limit")
		}
		go func() { _, _ = io.Copy(io.Discard, client) }()
		if o.Flush(); o.Room() != backlogBytes || o.own != nil || o.budget.replies.used() != 0 {
			t.Error("the backlog, or its buffer, outlives a flush")
		}
	})
}

func TestUnsentEventsAreBoundedInBytes(t *testing.T) {
	withOutbox(t, func(t *testing.T, o *Outbox, client net.Conn) {
		const frameSize = 1 << 10
		body := make([]byte, frameSize-frameOverhead)
		for range 2 * maxEventBytes / frameSize {
			o.SendEvent(1, body)
		}
		if o.Frames() != maxEventBytes/frameSize || o.SendEvent(1, body) {
			t.Errorf("queued %d bytes, want %d", o.Frames()*frameSize, maxEventBytes)
		}
		go func() { _, _ = io.Copy(io.Discard, client) }()
		if o.Flush(); !o.SendEvent(1, body) {
			t.Error("an event is refused after the client caught up")
		}
	})
}

func TestHangUpGivesUpOnAClientThatDoesNotRead(t *testing.T) {
	withOutbox(t, func(t *testing.T, o *Outbox, _ net.Conn) {
		o.Send(proto.ReplyHeader{}, nil)
		o.Wake()
		synctest.Wait()
		start := time.Now()
		o.HangUp()
		if <-o.Closed(); time.Since(start) != lingerTime {
			t.Errorf("closed after %v", time.Since(start))
		}
	})
}

func TestAFailedWriteClosesTheOutbox(t *testing.T) {
	withOutbox(t, func(t *testing.T, o *Outbox, client net.Conn) {
		client.Close()
		o.Send(proto.ReplyHeader{}, nil)
		o.Flush()
		select {
		case <-o.Closed():
		default:
			t.Error("still open")
		}
	})
}

func TestOnlyPingsPassWithheldFrames(t *testing.T) {
	withOutbox(t, func(t *testing.T, o *Outbox, client net.Conn) {
		expect := func(h proto.ReplyHeader) {
			t.Helper()
			got := make([]byte, frameOverhead)
			if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, h.AppendFrame(nil, 0)) {
				t.Fatalf("got %x (%v), want xid %d", got, err, h.Xid)
			}
		}
		release, reply, ping := make(chan struct{}), proto.ReplyHeader{Xid: 1}, proto.ReplyHeader{Xid: proto.XidPing}
		o.Withhold(release)
		o.Send(reply, nil)
		o.Wake()
		synctest.Wait()
		o.SendAhead(ping)
		expect(ping)
		close(release)
		expect(reply)
		if o.IsWithholding() {
			t.Error("it still withholds")
		}

		o.Withhold(make(chan struct{}))
		o.Send(reply, nil)
		o.HangUp()
		if rest, err := io.ReadAll(client); len(rest) > 0 || err != nil {
			t.Errorf("a hang-up let out %x (%v)", rest, err)
		}
	})
}

func TestAnIdleOutboxHasNoWriterAndStillWrites(t *testing.T) {
	withOutbox(t, func(t *testing.T, o *Outbox, client net.Conn) {
		var running atomic.Int32
		o.Start(func(write func()) {
			running.Add(1)
			go func() { write(); running.Add(-1) }()
		})
		for range 3 {
			o.Send(proto.ReplyHeader{}, nil)
			o.Wake()
			if _, err := io.ReadFull(client, make([]byte, frameOverhead)); err != nil || running.Load() != 1 {
				t.Fatalf("%d writers gave %v", running.Load(), err)
			}
			if pass(writerIdleTime); running.Load() != 0 {
				t.Fatal("the writer stays")
			}
		}
	})
}
