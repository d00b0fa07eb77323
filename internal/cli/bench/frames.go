package bench

import (
	"math/bits"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// endMarkerXid is the xid of a connection's last request, whose reply shows that all are answered.
const endMarkerXid = 1<<31 - 1

var endMarker = (&proto.Request{Xid: endMarkerXid, Op: proto.OpExists, Path: "/"}).AppendFrame(nil)

// templates are the frames that all connections copy and patch.
type templates struct {
	read, write     []byte
	nameAt, valueAt int
	names           [][nameSize]byte
	writeBelow      uint64 // A random 32-bit number below this means a write.
	valueSize       int
}

func newTemplates(root string, cfg Config) *templates {
	path := root + "/" + znodeName(0)
	pathEnd := lengthSize + proto.RequestHeaderSize + lengthSize + len(path)
	t := &templates{
		read:       (&proto.Request{Op: proto.OpGetData, Path: path}).AppendFrame(nil),
		write:      (&proto.Request{Op: proto.OpSetData, Path: path, Data: make([]byte, cfg.ValueSize), Version: proto.AnyVersion}).AppendFrame(nil),
		nameAt:     pathEnd - nameSize,
		valueAt:    pathEnd + lengthSize,
		names:      make([][nameSize]byte, cfg.Znodes),
		writeBelow: uint64(cfg.WritePercent) << 32 / 100,
		valueSize:  cfg.ValueSize,
	}
	for i := range t.names {
		copy(t.names[i][:], znodeName(i))
	}
	return t
}

// script reads or writes a random znode each time.
func (t *templates) script(values *Values) Script {
	return func(b []byte) ([]byte, Expected) {
		at, draw, reply := len(b), values.random.Uint64(), Expected{BodySize: proto.StatSize}
		if uint64(uint32(draw)) < t.writeBelow {
			b = append(b, t.write...)
			copy(b[at+t.valueAt:], values.Next())
		} else {
			b = append(b, t.read...)
			reply.BodySize += lengthSize + t.valueSize
		}
		znode, _ := bits.Mul64(draw, uint64(len(t.names)))
		*(*[nameSize]byte)(b[at+t.nameAt:]) = t.names[znode]
		return b, reply
	}
}
