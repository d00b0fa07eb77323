// Package objectstore defines [Store], the interface through which Paddock uses a bucket.
//
// The drivers are subpackages, so a program links only the SDK that it uses:
// awsstore and miniostore for S3, gcsstore for Google Cloud Storage, azurestore for
// Azure Blob Storage, dirstore for a directory, and agestore to encrypt any other.
// A new driver implements Store, checks its arguments with [CheckKey] and
// [CheckFolder], and passes the suite in package storetest.
//
// Invariant: a failure is always an error. No method answers "empty" or "not
// found" for a store that it could not reach, may not read, or that is absent.
package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// Drivers wrap these errors; test for them with [errors.Is].
var (
	// ErrNotFound means that the bucket answered and has no such key.
	ErrNotFound = errors.New("no such object")
	// ErrExists means that [Store.Create] found the key taken.
	ErrExists = errors.New("object already exists")
	// ErrNoBucket means that the bucket itself is absent.
	ErrNoBucket = errors.New("no such bucket")
	// ErrDenied means that credentials are missing, wrong or not enough.
	ErrDenied = errors.New("access denied")
	// ErrNoKey means that an object is encrypted, or must be, and that the key
	// is missing or wrong. It is an [ErrDenied].
	ErrNoKey = fmt.Errorf("%w for lack of a key", ErrDenied)
	// ErrArchived means that an object is in a storage class that allows no reads.
	ErrArchived = errors.New("the object is in an archive storage class")
	// ErrDamaged means that the bucket answered, but not with what was stored.
	ErrDamaged = errors.New("the bucket is damaged")
)

// MaxReadAhead is how many bytes a body from [Store.Get] may hold in memory before they are read.
const MaxReadAhead = 32 << 20

// Object is one entry of a listing.
type Object struct {
	Key  string
	Size int64
	// Modified is when the store took the object, by the store's own clock. It may
	// be cut to whole seconds, and is zero if the store does not say.
	Modified time.Time
}

// Store holds objects under keys that satisfy [io/fs.ValidPath] and are
// relative to the store's own prefix. It is safe for concurrent use.
//
// An object appears whole or not at all, and is durable and listed once its
// write returns nil. A write that returns an error may still have landed.
// A call, or a read of a body, that stops making progress fails by itself.
type Store interface {
	// Put stores the first size bytes of body, replacing any object at key. A shorter
	// body is an [io.ErrUnexpectedEOF], and a negative size an [io/fs.ErrInvalid].
	Put(ctx context.Context, key string, body io.ReaderAt, size int64) error

	// Create stores an object of up to 5 MiB only if key is free. An empty body
	// takes the key too, and is listed with size 0. After a lost reply Create
	// can return ErrExists for its own write, so callers read the key back.
	// A store without conditional writes returns [errors.ErrUnsupported], or
	// behaves as Put does.
	Create(ctx context.Context, key string, body []byte) error

	// Get opens an object. A body that is cut short ends in an error. Paddock has many
	// bodies open at once, and reads each in order; a driver may fetch ranges ahead of it.
	Get(ctx context.Context, key string) (io.ReadCloser, error)

	// List returns every object under folder, at any depth, sorted by key.
	// Folder is empty or ends in a slash.
	List(ctx context.Context, folder string) ([]Object, error)

	// Delete removes objects. An absent key counts as removed.
	Delete(ctx context.Context, keys ...string) error

	// String returns the store's URL, for messages. It holds no secret.
	String() string
}

// AdviceOf returns what store has noticed about its bucket that an operator should act on, such
// as versioning. A store gives advice through a method "Advice() []string", which is optional.
func AdviceOf(store Store) []string {
	if adviser, ok := store.(interface{ Advice() []string }); ok {
		return adviser.Advice()
	}
	return nil
}

// ListAfter returns the objects under folder whose keys sort after the given one, which need not exist. A store that can
// start a listing there has a method "ListAfter(ctx, folder, key)", which is optional and may return earlier objects too.
func ListAfter(ctx context.Context, store Store, folder, key string) (objects []Object, err error) {
	if s, ok := store.(interface {
		ListAfter(ctx context.Context, folder, key string) ([]Object, error)
	}); ok {
		objects, err = s.ListAfter(ctx, folder, key)
	} else {
		objects, err = store.List(ctx, folder)
	}
	return slices.DeleteFunc(objects, func(o Object) bool { return o.Key <= key }), err
}
