package bucket

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

// An object is a file in Apache's format under zstd, led by a frame that zstd
// skips, so "zstd -d" recovers the file without Paddock.
//
//	0x184D2A50 u32 | size u32 | SHA-256 | label: JSON, padded with spaces | zstd frames
//
// The integers are little-endian. The hash is of the zstd frames, then the label.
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
	// LastTxn is the fingerprint of the transaction Last, if it was known.
	LastTxn string `json:"lastTxn,omitempty"`
	// Term is the id of the one that wrote it, if that was known.
	Term string `json:"term,omitempty"`
}

// classifyError makes err an [ErrDamaged], unless the download failed or err has a known cause.
func classifyError(source *vfs.Download, key string, err error) error {
	switch {
	case source.Err != nil:
		return fmt.Errorf("download %s: %w", key, source.Err)
	case err == nil || errors.Is(err, ErrTooNew) || errors.Is(err, ErrDamaged) || errors.Is(err, objectstore.ErrNoKey):
		return err
	}
	return fmt.Errorf("%w: %s: %w", ErrDamaged, key, err)
}

func errEncrypted(name string) error {
	return fmt.Errorf("%s is encrypted with age: %w: set bucket.age.keyFile to the cluster's key file", name, objectstore.ErrNoKey)
}

// readHead returns an object's label, the label's bytes and the stored hash.
func readHead(r io.Reader, key string) (l label, text, sum []byte, err error) {
	var frame struct{ Magic, Size uint32 }
	if err := binary.Read(r, binary.LittleEndian, &frame); err != nil {
		return l, nil, nil, err
	}
	if frame.Magic == ageMagic {
		return l, nil, nil, errEncrypted(key)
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
func (b *Bucket) label(ctx context.Context, key string) (label, error) {
	body, err := b.store.Get(ctx, key)
	if err != nil {
		return label{}, err
	}
	defer body.Close()
	source := &vfs.Download{Body: body}
	l, _, _, err := readHead(source, key)
	return l, classifyError(source, key, err)
}

// labelOrZero returns the zero label for an object that is damaged or gone, or has no key.
func (b *Bucket) labelOrZero(ctx context.Context, o objectInfo) (label, error) {
	if o.key != "" {
		if l, err := b.label(ctx, o.key); !isUnusable(err) {
			return l, err
		}
	}
	return label{}, nil
}

// decoding adjusts how an object is decompressed.
type decoding struct {
	oneCore bool
	// frameEnded is as in a [frameDecoder], and may be nil.
	frameEnded func(f frame, plainEnd int64)
}

// unpack passes an object's contents to consume, and then verifies every byte.
func unpack(body io.Reader, id Identity, o objectInfo, how decoding, consume func(io.Reader) error) (label, error) {
	source := &vfs.Download{Body: body}
	l, err := readObject(bufio.NewReader(source), id, o, how, consume)
	return l, classifyError(source, o.key, err)
}

func readObject(source io.Reader, id Identity, o objectInfo, how decoding, consume func(io.Reader) error) (label, error) {
	l, text, sum, err := readHead(source, o.key)
	if err != nil {
		return l, err
	}
	if l.Timeline != id.ID || int64(l.After) != o.after || int64(l.Last) != o.last {
		return l, errors.New("its label is another object's")
	}
	hash := sha256.New()
	concurrency := 1
	if l.Size > largeObject && !how.oneCore { // It is then fetched and decompressed while it is consumed.
		concurrency = 4
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(concurrency), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return l, err
	}
	defer decoder.Close()
	plain := &io.LimitedReader{R: decoder, N: l.Size + 1}
	if frames := io.TeeReader(source, hash); how.frameEnded != nil {
		offset := int64(headSize - labelSize + len(text))
		plain.R = &frameDecoder{decoder: decoder, source: bufio.NewReader(frames), ended: how.frameEnded, offset: offset}
	} else if err := decoder.Reset(frames); err != nil {
		return l, err
	}
	if err := consume(plain); err != nil {
		return l, err
	}
	if _, err := io.Copy(io.Discard, plain); err != nil {
		return l, err
	}
	if plain.N != 1 {
		return l, fmt.Errorf("it does not hold the %d bytes that its label says", l.Size)
	}
	hash.Write(text)
	if !bytes.Equal(hash.Sum(nil), sum) {
		return l, errors.New("its checksum does not match")
	}
	return l, nil
}

// checkSum reads an object whole, only to verify it.
func (b *Bucket) checkSum(ctx context.Context, id Identity, o objectInfo) error {
	body, err := b.store.Get(ctx, o.key)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = unpack(body, id, o, decoding{}, func(io.Reader) error { return nil })
	return err
}

// refresh stores an object again as it is, so that the store takes it for new.
func (b *Bucket) refresh(ctx context.Context, id Identity, o objectInfo) error {
	body, err := b.store.Get(ctx, o.key)
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := vfs.Spool(b.spoolDir)
	if err != nil {
		return err
	}
	defer file.Close()
	if o.size, err = io.Copy(file, body); err != nil {
		return err
	}
	if _, err := unpack(io.NewSectionReader(file, 0, o.size), id, o, decoding{}, func(io.Reader) error { return nil }); err != nil {
		return err
	}
	return b.store.Put(ctx, o.key, file, o.size)
}

// point returns where an object of t ends, with the time from its label.
func (b *Bucket) point(ctx context.Context, t Timeline, o objectInfo) (Point, error) {
	l, err := b.label(ctx, o.key)
	return t.endOf(l), err
}
