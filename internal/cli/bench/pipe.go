package bench

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Where the parts of a frame lie. A request has only the first two.
const (
	lengthSize = 4
	xidAt      = 4
	codeAt     = 16
	headerSize = 20
)

const bufferSize = 64 << 10

func readHeader(frame []byte) (size int, xid int32, code proto.Code) {
	number := binary.BigEndian.Uint32
	return lengthSize + int(number(frame)), int32(number(frame[xidAt:])), proto.Code(number(frame[codeAt:]))
}

// xidOf numbers a connection's requests, which may be more than an int32 holds.
func xidOf(request int64) int32 { return int32(request%(1<<30)) + 1 }

// Pipe sends count requests on an idle session, with up to inFlight of them
// unanswered, and skips the bodies of the replies. Anything but an OK in its turn
// is an error. Large requests must not be mixed with large replies.
func Pipe(session *client.Conn, count, inFlight int, request func(i int) proto.Request) error {
	socket := session.Socket()
	in, out := bufio.NewReaderSize(socket, bufferSize), bufio.NewWriterSize(socket, bufferSize)
	for sent, answered := 0, 0; answered < count; {
		if err := socket.SetDeadline(time.Now().Add(session.Timeout)); err != nil {
			return err
		}
		for ; sent < min(count, answered+inFlight); sent++ {
			req := request(sent)
			req.Xid = xidOf(int64(sent))
			_, _ = out.Write(req.AppendFrame(out.AvailableBuffer())) // Flush returns its error.
		}
		if err := out.Flush(); err != nil {
			return err
		}
		for more := true; more; more = answered < sent && in.Buffered() > 0 {
			header, err := in.Peek(headerSize)
			if err != nil {
				return err
			}
			size, xid, code := readHeader(header)
			if want := xidOf(int64(answered)); xid != want {
				return fmt.Errorf("got the reply to xid %d in the turn of xid %d", xid, want)
			}
			if code != proto.OK {
				return fmt.Errorf("%s: the server answered %v", request(answered).Path, code)
			}
			if _, err := in.Discard(size); err != nil {
				return err
			}
			answered++
		}
	}
	return nil
}
