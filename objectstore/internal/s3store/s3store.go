// Package s3store is an [objectstore.Store] over S3's protocol. It holds every decision
// that is particular to S3, so that the drivers, which only adapt an SDK, behave alike.
package s3store

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/internal/remote"
)

// API is one bucket as an SDK reaches it, over a [Connection]. Keys are whole,
// prefix included. Parts are numbered from 1.
type API interface {
	PutObject(ctx context.Context, key string, body Payload, ifAbsent bool) (etag string, err error)
	StartUpload(ctx context.Context, key string) (uploadID string, err error)
	PutPart(ctx context.Context, key, uploadID string, number int, body Payload) (etag string, err error)
	CompleteUpload(ctx context.Context, key, uploadID string, etags []string) error
	AbortUpload(ctx context.Context, key, uploadID string) error
	GetObject(ctx context.Context, key string, part remote.Range) (remote.Download, error)
	// ListObjects returns all pages, in any order. It may leave out the keys up to after.
	ListObjects(ctx context.Context, prefix, after string) ([]objectstore.Object, error)
	DeleteObject(ctx context.Context, key string) error

	// Refusal returns the server's answer inside an SDK's error, or nil.
	Refusal(err error) *remote.Refusal
}

// Store is the part of a bucket under a prefix.
type Store struct {
	*shared
	connection *Connection
}

// shared gives Store its methods without giving it an exported field.
type shared = remote.Store

// bucket is an [API] as a [remote.API].
type bucket struct {
	API
	*Connection
}

// New returns the store that api reaches over c.
func New(api API, c *Connection) *Store {
	at := remote.Location{
		Scheme: "s3", Bucket: c.Bucket, Prefix: c.Prefix, Endpoint: c.Endpoint,
		CASettings: "bucket.caFile or AWS_CA_BUNDLE",
	}
	return &Store{remote.New(bucket{api, c}, at), c}
}

// Encryption returns the SSE and KMSKeyID that the store was opened with.
func (s *Store) Encryption() (sse, kmsKeyID string) { return s.connection.SSE, s.connection.KMSKeyID }

// Advice is for [objectstore.AdviceOf]. It rests on the answer to the last write.
func (s *Store) Advice() []string {
	if !s.connection.isVersioned.Load() {
		return nil
	}
	return []string{fmt.Sprintf("the bucket has versioning, so each heartbeat leaves a version and a purge frees nothing, unless it has "+
		"a lifecycle rule for the prefix %q with NoncurrentVersionExpiration after 1 day and ExpiredObjectDeleteMarker", s.connection.Prefix)}
}

// ListObjects catches an endpoint that names the bucket, where a listing in path style reads as the GET of an object.
func (b bucket) ListObjects(ctx context.Context, prefix, after string) ([]objectstore.Object, error) {
	if b.IsExpress() { // It lists in no order.
		after = ""
	}
	objects, err := b.API.ListObjects(ctx, prefix, after)
	if refusal := b.Refusal(err); refusal != nil && refusal.Code == "NoSuchKey" {
		return nil, errors.New("the store took a listing for the read of an object; if the endpoint has the bucket in its host name, " + virtualRemedy)
	}
	return objects, err
}
