package objectstore

import (
	"context"
	"errors"
	"io"
)

// RangeReader returns up to length bytes of one object, from an offset on: fewer only where the object
// ends. Neither number is negative. It is safe for concurrent use. If the object has been replaced
// since it was listed, it fails or gives any part of either, so callers check what they get.
type RangeReader func(ctx context.Context, offset, length int64) ([]byte, error)

// Ranges returns a reader of an object from a listing, and makes no request itself. A store that can fetch part of an
// object has a method "Ranges(Object) RangeReader", which is optional. Without it, each read starts at the first byte.
func Ranges(store Store, object Object) RangeReader {
	if s, ok := store.(interface{ Ranges(Object) RangeReader }); ok {
		return s.Ranges(object)
	}
	return func(ctx context.Context, offset, length int64) ([]byte, error) {
		body, err := store.Get(ctx, object.Key)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		if file, ok := body.(io.ReaderAt); ok {
			return io.ReadAll(io.NewSectionReader(file, offset, length))
		}
		if _, err := io.CopyN(io.Discard, body, offset); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		return io.ReadAll(io.LimitReader(body, length))
	}
}
