package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/clock"
	"github.com/paddock-zk/paddock/objectstore"
)

// An object is a file in Apache's format under zstd, led by a frame that zstd
// skips, so "zstd -d" recovers the file without Paddock.
//
//	0x184D2A50 u32 | size u32 | SHA-256 | label: JSON, padded with spaces | zstd frame
//
// The integers are little-endian. The hash is of the zstd frame, then the label.
const (
	skippableMagic = 0x184D2A50
	ageMagic       = 'a' | 'g'<<8 | 'e'<<16 | '-'<<24 // An object that no agestore has decrypted.
	labelSize      = 344
	maxLabelSize   = 64 << 10
	headSize       = 8 + sha256.Size + labelSize
	zstdWindow     = 1 << 20
	largeObject    = 4 << 20
	maxZstdWindow  = 128 << 20
)

// label describes an object's contents.
type label struct {
	Version  int    `json:"version"`
	Timeline string `json:"timelineId"`
	After    Zxid   `json:"after"`
	Last     Zxid   `json:"last"`
	// The times of a segment's transactions, or when a snapshot was taken.
	FirstTime time.Time `json:"firstTime"`
	LastTime  time.Time `json:"lastTime"`
	Size      int64     `json:"size"` // Uncompressed.
	// LastTxn is the fingerprint of the transaction Last, if it was at hand.
	LastTxn string `json:"lastTxn,omitempty"`
}

// packed is an object that is ready to upload, as often as that takes.
type packed struct {
	*os.File
	piece
}

// Shipping keeps to one core, beside the clients. A fork has nobody to serve yet.
var gentle, hurried = encoders(1), encoders(2)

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

// pack compresses what fill writes. Fill returns its label, less the size.
func (a *Archive) pack(encoders *sync.Pool, fill func(io.Writer) (label, error)) (*packed, error) {
	file, err := os.CreateTemp(a.spoolDir, "partial.upload-")
	if err != nil {
		return nil, err
	}
	p := &packed{File: file}
	if err = os.Remove(file.Name()); err == nil { // A crash then leaves nothing behind.
		err = p.write(encoders, fill)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return p, nil
}

func (p *packed) write(encoders *sync.Pool, fill func(io.Writer) (label, error)) error {
	hash := sha256.New()
	compressed := &countingWriter{w: io.MultiWriter(hash, io.NewOffsetWriter(p.File, headSize))}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	encoder.Reset(compressed)
	plain := &countingWriter{w: encoder}
	l, err := fill(plain)
	if err := cmp.Or(err, encoder.Close()); err != nil {
		return err
	}

	l.Version, l.Size = formatVersion, plain.n
	text := fmt.Appendf(nil, "%-*s", labelSize, encode(l))
	if len(text) != labelSize {
		return fmt.Errorf("an object's label is over %d bytes: %s", labelSize, text)
	}
	hash.Write(text)
	head := binary.LittleEndian.AppendUint32(nil, skippableMagic)
	head = binary.LittleEndian.AppendUint32(head, sha256.Size+labelSize)
	_, err = p.WriteAt(append(hash.Sum(head), text...), 0)
	p.piece = piece{after: int64(l.After), last: int64(l.Last), size: headSize + compressed.n}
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

func (a *Archive) packSnapshot(encoders *sync.Pool, id Identity, s Snapshot, lastTxn string) (*packed, error) {
	now := clock.Now().UTC().Truncate(time.Millisecond)
	p, err := a.pack(encoders, func(w io.Writer) (label, error) {
		return label{Timeline: id.ID, After: Zxid(s.Zxid), Last: Zxid(s.Zxid), FirstTime: now, LastTime: now, LastTxn: lastTxn}, s.Write(w)
	})
	if err == nil {
		p.key = snapshotKey(id, s.Zxid)
	}
	return p, err
}

func (a *Archive) put(ctx context.Context, p *packed) error {
	return a.store.Put(ctx, p.key, p.File, p.size)
}

// transport remembers a failure to download, which is no sign of damage.
type transport struct {
	io.Reader
	err error
}

func (t *transport) Read(b []byte) (int, error) {
	n, err := t.Reader.Read(b)
	if err != nil && err != io.EOF {
		t.err = err
	}
	return n, err
}

func (t *transport) blame(key string, err error) error {
	switch {
	case t.err != nil:
		return fmt.Errorf("download %s: %w", key, t.err)
	case err == nil || errors.Is(err, ErrTooNew) || errors.Is(err, ErrDamaged) || errors.Is(err, objectstore.ErrNoKey):
		return err
	}
	return fmt.Errorf("%w: %s: %w", ErrDamaged, key, err)
}

// readHead returns an object's label, the label's bytes and the stored hash.
func readHead(r io.Reader, key string) (l label, text, sum []byte, err error) {
	var frame struct{ Magic, Size uint32 }
	if err := binary.Read(r, binary.LittleEndian, &frame); err != nil {
		return l, nil, nil, err
	}
	if frame.Magic == ageMagic {
		return l, nil, nil, fmt.Errorf("%s is encrypted with age: %w: set bucket.age.keyFile to the cluster's key file", key, objectstore.ErrNoKey)
	}
	if frame.Magic != skippableMagic || frame.Size < sha256.Size || frame.Size > maxLabelSize {
		return l, nil, nil, errors.New("it does not start with a label")
	}
	head := make([]byte, frame.Size)
	if _, err := io.ReadFull(r, head); err != nil {
		return l, nil, nil, err
	}
	sum, text = head[:sha256.Size], head[sha256.Size:]
	return l, text, sum, decode(key, text, &l)
}

// label fetches an object's label alone, so its hash is not checked.
func (a *Archive) label(ctx context.Context, key string) (label, error) {
	body, err := a.store.Get(ctx, key)
	if err != nil {
		return label{}, err
	}
	defer body.Close()
	source := &transport{Reader: body}
	l, _, _, err := readHead(source, key)
	return l, source.blame(key, err)
}

// unpack passes an object's contents to consume, and then verifies every byte.
func unpack(body io.Reader, id Identity, p piece, consume func(io.Reader) error) (label, error) {
	source := &transport{Reader: body}
	l, err := verify(bufio.NewReader(source), id, p, consume)
	return l, source.blame(p.key, err)
}

func verify(source io.Reader, id Identity, p piece, consume func(io.Reader) error) (label, error) {
	l, text, sum, err := readHead(source, p.key)
	if err != nil {
		return l, err
	}
	if l.Timeline != id.ID || int64(l.After) != p.after || int64(l.Last) != p.last {
		return l, errors.New("its label is another object's")
	}
	hash := sha256.New()
	ahead := 1
	if l.Size > largeObject { // It is then fetched and decompressed while it is consumed.
		ahead = 4
	}
	decoder, err := zstd.NewReader(io.TeeReader(source, hash), zstd.WithDecoderConcurrency(ahead), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return l, err
	}
	defer decoder.Close()
	plain := &io.LimitedReader{R: decoder, N: l.Size + 1}
	if err := consume(plain); err != nil {
		return l, err
	}
	if _, err := io.Copy(io.Discard, plain); err != nil {
		return l, err
	}
	if plain.N != 1 {
		return l, fmt.Errorf("it does not hold the %d bytes that its label says", l.Size)
	}
	if hash.Write(text); !bytes.Equal(hash.Sum(nil), sum) {
		return l, errors.New("its checksum does not match")
	}
	return l, nil
}
