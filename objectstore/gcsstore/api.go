package gcsstore

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/internal/remote"
)

const (
	contentType = "application/octet-stream"
	pageSize    = 1000 // Google's limit.
	// chunkRetryTime is how long the SDK goes on sending a chunk that meets transient faults.
	chunkRetryTime = 10 * time.Second
)

// api is a [remote.API].
type api struct {
	objects        *storage.ObjectsService
	bucket, prefix string
}

func (a api) PutObject(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
	object := &storage.Object{Name: key, ContentType: contentType, Crc32c: base64.StdEncoding.EncodeToString(sum)}
	return a.upload(ctx, func() *storage.ObjectsInsertCall {
		// Without chunks the SDK allocates no buffer, which would be 16 MiB.
		call := a.objects.Insert(a.bucket, object).Media(bytes.NewReader(data), googleapi.ChunkSize(0))
		if ifAbsent {
			call.IfGenerationMatch(0)
		}
		return call
	})
}

// PutLarge makes a resumable upload. One that is given up leaves no object, and expires by itself.
func (a api) PutLarge(ctx context.Context, key string, body remote.Large) error {
	return remote.Watch(ctx, func(ctx context.Context) error {
		return a.upload(ctx, func() *storage.ObjectsInsertCall {
			return a.objects.Insert(a.bucket, &storage.Object{Name: key, ContentType: contentType}).
				Media(body.Reader(), googleapi.EnableAutoChecksum(), googleapi.ChunkRetryDeadline(chunkRetryTime))
		})
	})
}

func (a api) upload(ctx context.Context, newCall func() *storage.ObjectsInsertCall) error {
	err := retry(ctx, func() error {
		stored, err := newCall().Fields("generation").Context(ctx).Do()
		if err == nil && stored.Generation == 0 {
			return errNotGCS
		}
		return err
	})
	return a.settleNotFound(ctx, err, err) // In a bucket that exists, it is the upload that is gone.
}

func (a api) GetObject(ctx context.Context, key string, part remote.Range) (download remote.Download, err error) {
	call := a.objects.Get(a.bucket, key).Context(ctx)
	if header := part.Header(); header != "" {
		call.Header().Set("Range", header)
	}
	err = retry(ctx, func() error {
		response, err := call.Download() //nolint:bodyclose // The caller closes it.
		if err == nil {
			download = remote.Download{Body: response.Body, Length: response.ContentLength, Version: response.Header.Get("X-Goog-Generation")}
		}
		return err
	})
	return download, a.settleNotFound(ctx, err, objectstore.ErrNotFound)
}

func (a api) DeleteObject(ctx context.Context, key string) error {
	err := retry(ctx, func() error { return a.objects.Delete(a.bucket, key).Context(ctx).Do() })
	return a.settleNotFound(ctx, err, objectstore.ErrNotFound)
}

func (a api) ListObjects(ctx context.Context, prefix, after string) ([]objectstore.Object, error) {
	var objects []objectstore.Object
	for token := ""; ; {
		page, err := a.listPage(ctx, prefix, after, token, pageSize)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			// A rewrite makes a new generation with a new time. "Updated" also moves with the metadata.
			created, _ := time.Parse(time.RFC3339, item.TimeCreated) // Zero means that the store does not say.
			objects = append(objects, objectstore.Object{Key: item.Name, Size: int64(item.Size), Modified: created})
		}
		if token = page.NextPageToken; token == "" {
			return objects, nil
		}
	}
}

func (a api) listPage(ctx context.Context, prefix, after, token string, size int64) (page *storage.Objects, err error) {
	call := a.objects.List(a.bucket).Prefix(prefix).MaxResults(size).Fields("kind,nextPageToken,items(name,size,timeCreated)")
	if after != "" {
		call.StartOffset(after)
	}
	if token != "" {
		call.PageToken(token)
	}
	err = retry(ctx, func() (err error) {
		page, err = call.Context(ctx).Do()
		return err
	})
	switch answer := refusalIn(err); {
	case err == nil && page.Kind != "storage#objects":
		return nil, errNotGCS
	case isNotFound(answer) && answer.Code != "":
		return nil, remote.NoBucket("bucket", a.bucket)
	}
	return page, err
}
