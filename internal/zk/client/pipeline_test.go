package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// slowServer reads every request, and answers only when it is told to.
type slowServer struct {
	socket net.Conn
	xids   chan int32
}

func newSlowPipeline(t *testing.T) (*Pipeline, *slowServer) {
	far, near := net.Pipe()
	server := &slowServer{far, make(chan int32, 10*MaxInFlight)}
	go func() {
		requests := &Conn{Timeout: time.Hour, socket: far, in: bufio.NewReader(far)}
		for frame, err := requests.readFrame(); err == nil; frame, err = requests.readFrame() {
			var req proto.Request
			if err := req.Decode(frame); err != nil {
				t.Error(err)
			}
			server.xids <- req.Xid
		}
	}()
	conn := &Conn{Handshake: proto.ConnectResponse{TimeoutMs: 30_000}, socket: near, in: bufio.NewReader(near)}
	p := NewPipeline(conn, nil, func(cause error, unanswered string) error { return fmt.Errorf("%s: %w", unanswered, cause) })
	t.Cleanup(p.Close)
	return p, server
}

func (s *slowServer) answer(code proto.Code) {
	_, _ = s.socket.Write(proto.ReplyHeader{Xid: <-s.xids, Code: code}.AppendFrame(nil, 0)) // A loss shows in the pipeline.
}

func TestPipelineBoundsWhatIsInFlight(t *testing.T) {
	for name, c := range map[string]struct{ data, reply, want int }{
		"small requests": {0, 0, MaxInFlight}, "large requests": {900_000, 0, 3}, "large replies": {0, 900_000, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, server := newSlowPipeline(t)
			failed := make(chan error)
			go func() {
				var err error
				for i := 0; err == nil && i < cap(server.xids); i++ {
					err = p.Send(t.Context(), proto.Request{Op: proto.OpSetData, Path: fmt.Sprint("/", i), Data: make([]byte, c.data)}, c.reply, nil)
				}
				failed <- err
			}()
			synctest.Wait()
			if got := len(server.xids); got != c.want {
				t.Errorf("%s: %d are in flight, want %d", name, got, c.want)
			}
			server.socket.Close()
			if err := <-failed; fmt.Sprint(err) != "/0: EOF" {
				t.Errorf("%s: the loss gave %v", name, err)
			}
		})
	}
}

func TestRepliesOfAnInterruptedCallerReachNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, server := newSlowPipeline(t)
		ctx, interrupt := context.WithCancel(t.Context())
		deletion := proto.Request{Op: proto.OpDelete, Path: "/a"}
		if err := p.Send(ctx, deletion, 0, func(Reply) error { return errors.New("the handler ran") }); err != nil {
			t.Fatal(err)
		}
		interrupt()
		if err := p.Wait(ctx); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		go func() {
			server.answer(proto.NoNode)
			server.answer(proto.NotEmpty)
		}()
		if reply, err := p.Do(t.Context(), deletion); err != nil || reply.Code != proto.NotEmpty {
			t.Errorf("got %v (%v)", reply.Code, err)
		}
	})
}

func TestIdlePipelineKeepsItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, server := newSlowPipeline(t)
		for began := time.Now(); time.Since(began) < 5*time.Minute; {
			server.answer(proto.OK)
		}
		select {
		case <-p.Lost():
			t.Error(p.Cause())
		default:
		}
	})
}
