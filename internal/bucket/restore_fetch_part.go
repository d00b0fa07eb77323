package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/wal"
)

// part is one block of a segment, where an index says that it lies.
type part struct {
	frame
	isFirst bool // It begins with the log's header.
	of      objectInfo
}

// partError names a segment of which a part could not be read. Only the whole can show whether it or the index is at fault.
type partError struct {
	key string
	error
}

func (e partError) Unwrap() error { return e.error }

var partDecoders = sync.Pool{New: func() any {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		panic(err) // The options are constants.
	}
	return decoder
}}

// fetch returns the part as it is stored, and verified.
func (p *part) fetch(ctx context.Context, index *indexReader) ([]byte, error) {
	stored, err := index.rangesOf(p.of)(ctx, p.offset, p.size)
	if err == nil && xxhash.Sum64(stored) != p.sum {
		err = errors.New("a block's checksum does not match")
	}
	return stored, err
}

// unpack passes the part to consume as a log of its own.
func (p *part) unpack(stored io.Reader, consume func(io.Reader) error) error {
	decoder := partDecoders.Get().(*zstd.Decoder)
	defer partDecoders.Put(decoder)
	defer decoder.Reset(nil) //nolint:errcheck // That only lets go of the source.
	if err := decoder.Reset(stored); err != nil {
		return err
	}
	if p.isFirst {
		return consume(decoder)
	}
	return consume(io.MultiReader(bytes.NewReader(wal.AppendHeader(nil)), decoder))
}
