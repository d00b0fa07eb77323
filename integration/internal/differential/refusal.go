package differential

import (
	"io"
	"net"
	"time"

	"github.com/paddock-zk/paddock/internal/await"
	"github.com/paddock-zk/paddock/internal/jute"
	"github.com/paddock-zk/paddock/internal/proto"
)

// expectRefusal sends hellos that both sides must refuse, and waits until they hang up. While
// Apache closes a refused connection, it can lose track of the session's next one.
func (r *run) expectRefusal(hellos [2]proto.Hello, isRefusal func(answer []byte) bool) {
	for i, side := range r.sides {
		if answer, err := wholeAnswer(side.addr, hellos[i]); err != nil || !isRefusal(answer) {
			r.fatalf("%s met %+v with %x, %v", sideNames[i], hellos[i], answer, err)
		}
	}
}

func wholeAnswer(addr string, hello proto.Hello) ([]byte, error) {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := socket.SetDeadline(time.Now().Add(await.Patience)); err != nil {
		return nil, err
	}
	if _, err := socket.Write(hello.AppendFrame(nil)); err != nil {
		return nil, err
	}
	return io.ReadAll(socket)
}

func hangsUp(answer []byte) bool { return len(answer) == 0 }

func saysExpired(answer []byte) bool {
	welcome, err := proto.DecodeWelcome(jute.NewReader(answer).Buffer())
	return err == nil && welcome.TimeoutMs <= 0
}
