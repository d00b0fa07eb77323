package miniostore

import (
	"bytes"
	"context"
	"errors"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/internal/remote"
	"github.com/paddock-zk/paddock/objectstore/internal/s3store"
)

// api implements [s3store.API]. Uploads set DisableContentSha256 because not
// every store takes signed chunks, and the payload's checksum is signed.
type api struct {
	core   *minio.Core
	bucket string
	sse    encrypt.ServerSide // Nil unless asked for.
}

func (a api) PutObject(ctx context.Context, key string, body s3store.Payload, ifAbsent bool) (string, error) {
	options := minio.PutObjectOptions{DisableContentSha256: true, ServerSideEncryption: a.sse}
	if ifAbsent {
		options.SetMatchETagExcept("*")
	}
	info, err := a.core.PutObject(ctx, a.bucket, key, bytes.NewReader(body.Data), int64(len(body.Data)), body.MD5, body.SHA256, options)
	return info.ETag, err
}

func (a api) StartUpload(ctx context.Context, key string) (string, error) {
	return a.core.NewMultipartUpload(ctx, a.bucket, key, minio.PutObjectOptions{ServerSideEncryption: a.sse})
}

func (a api) PutPart(ctx context.Context, key, uploadID string, number int, body s3store.Payload) (string, error) {
	options := minio.PutObjectPartOptions{Md5Base64: body.MD5, Sha256Hex: body.SHA256, DisableContentSha256: true}
	part, err := a.core.PutObjectPart(ctx, a.bucket, key, uploadID, number, bytes.NewReader(body.Data), int64(len(body.Data)), options)
	return part.ETag, err
}

func (a api) CompleteUpload(ctx context.Context, key, uploadID string, etags []string) error {
	parts := make([]minio.CompletePart, len(etags))
	for i, etag := range etags {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
	}
	_, err := a.core.CompleteMultipartUpload(ctx, a.bucket, key, uploadID, parts, minio.PutObjectOptions{})
	return err
}

func (a api) AbortUpload(ctx context.Context, key, uploadID string) error {
	return a.core.AbortMultipartUpload(ctx, a.bucket, key, uploadID)
}

func (a api) GetObject(ctx context.Context, key string, part remote.Range) (remote.Download, error) {
	var options minio.GetObjectOptions
	if header := part.Header(); header != "" {
		options.Set("Range", header)
	}
	body, info, _, err := a.core.GetObject(ctx, a.bucket, key, options)
	return remote.Download{Body: body, Length: info.Size, Version: info.ETag}, err
}

func (a api) ListObjects(ctx context.Context, prefix, after string) ([]objectstore.Object, error) {
	var objects []objectstore.Object
	options := minio.ListObjectsOptions{Prefix: prefix, StartAfter: after, Recursive: true, FetchOwner: new(false)}
	for object := range a.core.ListObjectsIter(ctx, a.bucket, options) {
		if object.Err != nil {
			return nil, object.Err
		}
		objects = append(objects, objectstore.Object{Key: object.Key, Size: object.Size, Modified: object.LastModified})
	}
	return objects, ctx.Err() // A cancelled listing just stops, as if it were whole.
}

func (a api) DeleteObject(ctx context.Context, key string) error {
	return a.core.RemoveObject(ctx, a.bucket, key, minio.RemoveObjectOptions{})
}

func (api) Refusal(err error) *remote.Refusal {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok || answer.StatusCode == 0 {
		return nil
	}
	refusal := &remote.Refusal{Status: answer.StatusCode, Code: answer.Code, Message: answer.Message, Region: answer.Region}
	if answer.XMLName.Local == "" {
		// The body was not S3's, and minio-go guessed: to it, any server's 404 is NoSuchKey.
		refusal.Code = ""
		if answer.Code == minio.NoSuchKey || answer.Code == minio.NoSuchBucket {
			refusal.Message = "Not Found"
		}
	}
	return refusal
}
