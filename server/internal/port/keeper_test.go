package port

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/chblock"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func framingOf(bits byte) proto.Framing {
	return proto.Framing{Compressed: bits&1 != 0, Xid64: bits&2 != 0, Traced: bits&4 != 0}
}

// cutWhole is the model: it has all of a stream, and stops at the first thing that is wrong.
func cutWhole(stream []byte, framing proto.Framing, maxFrame int) (frames [][]byte) {
	for r := jute.NewReader(stream); ; {
		frame := r.Buffer()
		if framing.Xid64 && len(frame) >= 8 {
			frame = append(jute.AppendInt32(nil, narrow(int64(binary.BigEndian.Uint64(frame)))), frame[8:]...)
		} else if framing.Xid64 {
			return frames
		}
		if r.Err() != nil || len(frame) < proto.RequestHeaderSize || len(frame) > maxFrame {
			return frames
		}
		frames = append(frames, frame)
		switch rest := r.Rest(); {
		case !framing.Traced:
		case len(rest) == 0 || rest[0] > 1:
			return frames
		case rest[0] == 0:
			r = jute.NewReader(rest[1:])
		default:
			lines := bytes.SplitN(rest[1:], []byte("\n"), traceLines+1)
			if len(lines) <= traceLines || len(rest)-1-len(lines[traceLines]) > maxTrace {
				return frames
			}
			r = jute.NewReader(lines[traceLines])
		}
	}
}

// FuzzKeeperFramings compresses its input itself, since no mutation would pass a checksum.
// The padding makes its first frame as large as it says.
func FuzzKeeperFramings(f *testing.F) {
	for bits := range byte(8) {
		frame := jute.AppendBuffer(nil, slices.Concat(jute.AppendInt64(nil, int64(1<<32+7)), jute.AppendInt32(nil, 4), []byte("body")))
		if framingOf(bits).Traced {
			frame = slices.Concat(frame, []byte("\x01id\n2\n\n1\n"), frame, []byte{0})
		}
		f.Add(bytes.Repeat(frame, 3), bits, uint32(7), uint32(0))
		f.Add(bytes.Repeat(frame, 3), bits, uint32(150_000), uint32(400_000))
	}
	f.Fuzz(func(t *testing.T, plain []byte, bits byte, blockSize, padding uint32) {
		const maxFrame = 500_000
		if padding %= 2 * maxFrame; len(plain) >= 16 && padding > 0 {
			size := binary.BigEndian.Uint32(plain) + padding
			plain = slices.Concat(jute.AppendInt32(nil, int32(size)), plain[lengthSize:16], make([]byte, padding), plain[16:])
		}
		testkit.CheckAllocations(t, len(plain)+maxFrame)
		framing, stream := framingOf(bits), plain
		perBlock := 1 + len(plain)/1000 + int(blockSize%(chblock.UsualSize/2))
		if framing.Compressed {
			stream = nil
			for piece := range slices.Chunk(plain, perBlock) {
				stream = chblock.Append(stream, piece)
			}
		}
		frames := &frameReader{source: bytes.NewReader(stream), maxFrame: maxFrame, reserve: func(int) error { return nil }}
		if bits&8 != 0 {
			frames.source = iotest.OneByteReader(frames.source)
		}
		frames.receiveLarge = func(_ []byte, size int, source io.Reader) ([]byte, error) { return jute.ReadField(source, nil, size) }
		frames.reframe(framing, new(metrics.Port))
		want := cutWhole(plain, framing, maxFrame)
		burst, err := frames.next(maxBurst)
		for ; err == nil; burst, err = frames.next(maxBurst) {
			if len(burst) > len(want) || !slices.EqualFunc(burst, want[:len(burst)], bytes.Equal) {
				t.Fatalf("got %.40x, want the start of %.40x", burst, want)
			}
			want = want[len(burst):]
		}
		if mayRefuse := perBlock > chblock.SmallSize && errors.Is(err, errCrowdedBlock); len(want) > 0 && !mayRefuse {
			t.Fatalf("%d frames are missing (%v)", len(want), err)
		}
	})
}

type recorder struct {
	net.Conn
	sent bytes.Buffer
}

func (r *recorder) Write(b []byte) (int, error) { return r.sent.Write(b) }

func TestRepliesAreConvertedWhereverTheyAreCut(t *testing.T) {
	var frames, want []byte
	xids := []int64{1, int64(proto.XidEvent), 1<<32 - 1, int64(proto.XidPing), 1<<40 + 1}
	for i, xid := range xids {
		rest := bytes.Repeat([]byte{byte(i)}, 12+i*replyPiece/2)
		frames = jute.AppendBuffer(frames, append(jute.AppendInt32(nil, narrow(xid)), rest...))
		want = jute.AppendBuffer(want, append(jute.AppendInt64(nil, xid), rest...))
	}
	for _, cut := range []int{1, 3, 7, 8, 21, replyPiece, len(frames)} {
		var socket recorder
		w := &replyWriter{Conn: &socket, compresses: true, xids: new(xidQueue)}
		for _, xid := range xids {
			w.xids.push(xid)
		}
		for piece := range slices.Chunk(frames, cut) {
			if n, err := w.Write(piece); n != len(piece) || err != nil {
				t.Fatal(n, err)
			}
		}
		if got, err := io.ReadAll(chblock.NewReader(&socket.sent, chblock.UsualSize)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("pieces of %d bytes came out wrong (%v)", cut, err)
		}
	}
}
