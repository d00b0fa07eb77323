package s3store

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/objectstore"
)

const (
	// minPartSize is also the largest object that goes in one request.
	minPartSize = 8 << 20
	maxParts    = 10_000 // S3's limit.
	partWorkers = 4

	// abortTimeout is short because the store has often just stopped answering.
	abortTimeout = 3 * time.Second

	conflictRetries = 5
	conflictPause   = 50 * time.Millisecond
)

// Payload is the body of one request. It is held in memory, so that a retry
// sends the same bytes and the caller's file is not read after Put returns.
type Payload struct {
	Data []byte
	// MD5 is the Content-MD5 header, the one checksum that all stores verify.
	MD5 string
}

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	return s.failed("put", key, s.put(ctx, key, body, size))
}

// Create implements [objectstore.Store].
func (s *Store) Create(ctx context.Context, key string, body []byte) error {
	return s.failed("create", key, s.create(ctx, key, newPayload(body)))
}

func (s *Store) put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	if err := objectstore.CheckKey(key); err != nil {
		return err
	}
	if size < 0 {
		return fmt.Errorf("%w: size %d is negative", fs.ErrInvalid, size)
	}
	if size > minPartSize {
		return s.putInParts(ctx, s.prefix+key, body, size)
	}
	payload, err := readPayload(body, 0, size)
	if err != nil {
		return err
	}
	return s.putWhole(ctx, s.prefix+key, payload, false)
}

// create retries a 409, which S3 sends while a rival's write is undecided and which neither SDK retries.
func (s *Store) create(ctx context.Context, key string, payload Payload) error {
	if err := objectstore.CheckKey(key); err != nil {
		return err
	}
	for retry := 0; ; retry++ {
		err := s.putWhole(ctx, s.prefix+key, payload, true)
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Status != http.StatusConflict || retry == conflictRetries {
			return err
		}
		if err := base.Sleep(ctx, conflictPause<<retry); err != nil {
			return err
		}
	}
}

func (s *Store) putWhole(ctx context.Context, key string, payload Payload, ifAbsent bool) error {
	return s.call(ctx, func(ctx context.Context) error {
		etag, err := s.api.PutObject(ctx, key, payload, ifAbsent)
		if err == nil && etag == "" {
			return errNotS3
		}
		return err
	})
}

func (s *Store) putInParts(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	var uploadID string
	err := s.call(ctx, func(ctx context.Context) (err error) {
		uploadID, err = s.api.StartUpload(ctx, key)
		if err == nil && uploadID == "" {
			return errNotS3
		}
		return err
	})
	if err != nil {
		return err
	}

	partSize := max(minPartSize, divideUp(size, maxParts))
	etags := make([]string, divideUp(size, partSize))
	err = forEach(ctx, len(etags), partWorkers, func(ctx context.Context, i int) error {
		offset := int64(i) * partSize
		payload, err := readPayload(body, offset, min(partSize, size-offset))
		if err != nil {
			return err
		}
		return s.call(ctx, func(ctx context.Context) (err error) {
			etags[i], err = s.api.PutPart(ctx, key, uploadID, i+1, payload)
			return err
		})
	})
	if err == nil {
		err = s.call(ctx, func(ctx context.Context) error { return s.api.CompleteUpload(ctx, key, uploadID, etags) })
	}
	if err != nil {
		// Parts are billed until aborted. If this fails too, they are left to the bucket's lifecycle rule.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = s.api.AbortUpload(ctx, key, uploadID)
	}
	return err
}

func readPayload(body io.ReaderAt, offset, size int64) (Payload, error) {
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(body, offset, size), data); errors.Is(err, io.EOF) {
		return Payload{}, fmt.Errorf("read the body: %w", io.ErrUnexpectedEOF)
	} else if err != nil {
		return Payload{}, fmt.Errorf("read the body: %w", err)
	}
	return newPayload(data), nil
}

func newPayload(data []byte) Payload {
	sum := md5.Sum(data)
	return Payload{Data: data, MD5: base64.StdEncoding.EncodeToString(sum[:])}
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }
