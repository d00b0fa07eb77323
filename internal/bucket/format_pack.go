package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/wal"
)

// packed is an object that is ready to upload, as often as that takes.
type packed struct {
	body *joined
	closers
	objectInfo
	plainSize int64
}

// closers are the files that something is read from.
type closers []io.Closer

func (all closers) Close() (err error) {
	for _, c := range all {
		err = errors.Join(err, c.Close())
	}
	return err
}

// spool holds an object until it is uploaded.
type spool interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// memorySpool is for slots, which are small, and for which clients wait.
type memorySpool struct{ bytes []byte }

func (m *memorySpool) ReadAt(b []byte, at int64) (int, error) {
	return bytes.NewReader(m.bytes).ReadAt(b, at)
}

func (m *memorySpool) WriteAt(b []byte, at int64) (int, error) {
	m.bytes = append(m.bytes, make([]byte, max(int(at)+len(b)-len(m.bytes), 0))...)
	return copy(m.bytes[at:], b), nil
}

func (m *memorySpool) Close() error { return nil }

// A shipper compresses on one core, as its server has clients to serve. A fork has none yet.
var shipperEncoders, forkEncoders = encoders(1), encoders(2)

func encoders(concurrency int) *sync.Pool {
	return &sync.Pool{New: func() any {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(concurrency), zstd.WithWindowSize(zstdWindow))
		if err != nil {
			panic(err) // The options are constants.
		}
		return encoder
	}}
}

// contents is what goes into an object.
type contents struct {
	// fill writes what is to be compressed, and returns the zxids and times of the label.
	fill func(*frameWriter) (label, error)
	// stored follows that uncompressed, and is read again by each upload. It may be nil.
	stored *io.SectionReader
	// storedCuts has the offsets in stored at which another frame begins.
	storedCuts []int64
	// compressed is told the size that fill's bytes came to, as soon as they have. It may be nil.
	compressed func(size int64)
}

// pack makes an object. Name has the writer and the slot.
func (b *Bucket) pack(encoders *sync.Pool, id Identity, name objectInfo, c contents) (_ *packed, err error) {
	var to spool = new(memorySpool)
	if name.slot == 0 {
		if to, err = vfs.Spool(b.spoolDir); err != nil {
			return nil, err
		}
	}
	p := &packed{body: new(joined), closers: closers{to}, objectInfo: name}
	if err := p.write(to, encoders, id, c); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *packed) write(to spool, encoders *sync.Pool, id Identity, c contents) error {
	hash := sha256.New()
	compressed := &countingWriter{w: io.MultiWriter(hash, io.NewOffsetWriter(to, headSize))}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	encoder.Reset(compressed)
	plain := &frameWriter{encoder: encoder, compressed: compressed}
	l, err := c.fill(plain)
	if err := cmp.Or(err, encoder.Close()); err != nil {
		return err
	}
	if c.compressed != nil {
		c.compressed(compressed.n)
	}
	p.body.add(to, 0, headSize+compressed.n)
	l.Version, l.Timeline, l.Size = unownedVersion, id.ID, plain.plain
	if c.stored != nil {
		if err := appendStoredFrames(p.body, c.stored, hash, c.storedCuts...); err != nil {
			return err
		}
		l.Size += c.stored.Size()
	}

	text := fmt.Appendf(nil, "%-*s", labelSize, encode(l))
	if len(text) != labelSize {
		return fmt.Errorf("an object's label is over %d bytes: %s", labelSize, text)
	}
	hash.Write(text)
	head := binary.LittleEndian.AppendUint32(nil, skippableMagic)
	head = binary.LittleEndian.AppendUint32(head, sha256.Size+labelSize)
	_, err = to.WriteAt(append(hash.Sum(head), text...), 0)
	p.after, p.last, p.size, p.plainSize = int64(l.After), int64(l.Last), p.body.size, l.Size
	p.objectInfo = p.named(id)
	return err
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(b []byte) (int, error) {
	n, err := c.w.Write(b)
	c.n += int64(n)
	return n, err
}

func (b *Bucket) packSnapshot(encoders *sync.Pool, id Identity, writer string, s Snapshot) (*packed, error) {
	now := clock.Now().UTC().Truncate(time.Millisecond)
	return b.pack(encoders, id, objectInfo{writer: writer}, contents{fill: func(w *frameWriter) (label, error) {
		return label{After: Zxid(s.Zxid), Last: Zxid(s.Zxid), FirstTime: now, LastTime: now, LastTxn: s.lastTxn, Term: s.term}, s.Write(w)
	}})
}

type recordSink func(wal.Record) error

// packRecords packs a segment as a log of its own. Fill adds at least one record.
func (s *Shipper) packRecords(after int64, fill func(add recordSink) error) (*packed, error) {
	return s.bucket.pack(shipperEncoders, s.cfg.Identity, objectInfo{writer: s.claim().Writer}, contents{fill: func(w *frameWriter) (label, error) {
		var firstTime time.Time
		var last wal.Record
		buffer := wal.AppendHeader(nil)
		err := fill(func(record wal.Record) error {
			if last == nil {
				firstTime = record.Time().UTC()
			}
			if w.plain-w.frameStart >= s.bucket.sizes.block {
				if err := w.beginFrame(); err != nil {
					return err
				}
			}
			last, buffer = append(last[:0], record...), wal.AppendRecord(buffer, record)
			_, err := w.Write(buffer)
			buffer = buffer[:0]
			return err
		})
		if err != nil {
			return label{}, err
		}
		return s.segmentLabel(after, firstTime, last), nil
	}})
}

func (s *Shipper) segmentLabel(after int64, firstTime time.Time, last wal.Record) label {
	l := label{After: Zxid(after), Last: Zxid(last.Zxid()), FirstTime: firstTime, LastTime: last.Time().UTC(), LastTxn: fingerprint(last)}
	l.Term, _ = s.cfg.Terms.at(last.Zxid())
	return l
}

func (b *Bucket) put(ctx context.Context, p *packed) error {
	return b.store.Put(ctx, p.key, p.body, p.size)
}
