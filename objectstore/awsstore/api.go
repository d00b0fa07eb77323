package awsstore

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/internal/remote"
	"github.com/paddock-zk/paddock/objectstore/internal/s3store"
)

// api implements [s3store.API].
type api struct {
	client   *s3.Client
	bucket   *string
	sse      types.ServerSideEncryption
	kmsKeyID *string
}

func (a api) PutObject(ctx context.Context, key string, body s3store.Payload, ifAbsent bool) (string, error) {
	in := &s3.PutObjectInput{
		Bucket: a.bucket, Key: &key, Body: bytes.NewReader(body.Data), ContentMD5: unlessEmpty(body.MD5),
		ServerSideEncryption: a.sse, SSEKMSKeyId: a.kmsKeyID,
	}
	if ifAbsent {
		in.IfNoneMatch = new("*")
	}
	out, err := a.client.PutObject(ctx, in, signing(body))
	if err != nil {
		return "", err
	}
	return aws.ToString(out.ETag), nil
}

// signing makes the signature cover a payload's SHA-256, which over TLS the SDK leaves out.
func signing(body s3store.Payload) func(*s3.Options) {
	if body.SHA256 == "" {
		return s3.WithAPIOptions()
	}
	setHash := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		return next.HandleInitialize(v4.SetPayloadHash(ctx, body.SHA256), in)
	}
	return s3.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("SetPayloadHash", setHash), middleware.Before)
	})
}

func (a api) StartUpload(ctx context.Context, key string) (string, error) {
	out, err := a.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: a.bucket, Key: &key, ServerSideEncryption: a.sse, SSEKMSKeyId: a.kmsKeyID,
	})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.UploadId), nil
}

func (a api) PutPart(ctx context.Context, key, uploadID string, number int, body s3store.Payload) (string, error) {
	out, err := a.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: a.bucket, Key: &key, UploadId: &uploadID, PartNumber: new(int32(number)),
		Body: bytes.NewReader(body.Data), ContentMD5: unlessEmpty(body.MD5),
	}, signing(body))
	if err != nil {
		return "", err
	}
	return aws.ToString(out.ETag), nil
}

func (a api) CompleteUpload(ctx context.Context, key, uploadID string, etags []string) error {
	parts := make([]types.CompletedPart, len(etags))
	for i, etag := range etags {
		parts[i] = types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: &etag}
	}
	_, err := a.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: a.bucket, Key: &key, UploadId: &uploadID, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return err
}

func (a api) AbortUpload(ctx context.Context, key, uploadID string) error {
	_, err := a.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: a.bucket, Key: &key, UploadId: &uploadID})
	return err
}

func (a api) GetObject(ctx context.Context, key string, part remote.Range) (remote.Download, error) {
	out, err := a.client.GetObject(ctx, &s3.GetObjectInput{Bucket: a.bucket, Key: &key, Range: unlessEmpty(part.Header())})
	if err != nil {
		return remote.Download{}, err
	}
	return remote.Download{Body: out.Body, Length: aws.ToInt64(out.ContentLength), Version: aws.ToString(out.ETag)}, nil
}

func (a api) ListObjects(ctx context.Context, prefix, after string) ([]objectstore.Object, error) {
	var objects []objectstore.Object
	in := &s3.ListObjectsV2Input{Bucket: a.bucket, Prefix: &prefix}
	if after != "" {
		in.StartAfter = &after
	}
	for {
		page, err := a.client.ListObjectsV2(ctx, in)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			objects = append(objects, objectstore.Object{
				Key: aws.ToString(object.Key), Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified),
			})
		}
		if !aws.ToBool(page.IsTruncated) {
			return objects, nil
		}
		// The SDK's paginator would take this for the end.
		in.ContinuationToken = page.NextContinuationToken
		if aws.ToString(in.ContinuationToken) == "" {
			return nil, errors.New("the listing is truncated and has no continuation token")
		}
	}
}

func (a api) DeleteObject(ctx context.Context, key string) error {
	_, err := a.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: a.bucket, Key: &key})
	return err
}

func (api) Refusal(err error) *remote.Refusal {
	failure, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failure.HTTPStatusCode() < http.StatusMultipleChoices {
		return nil
	}
	refusal := &remote.Refusal{Status: failure.HTTPStatusCode(), Region: failure.Response.Header.Get("X-Amz-Bucket-Region")}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		refusal.Message = answer.ErrorMessage()
		// For a body that has no code, the SDK makes one of the status.
		if refusal.Message != http.StatusText(refusal.Status) || answer.ErrorCode() != strings.ReplaceAll(refusal.Message, " ", "") {
			refusal.Code = answer.ErrorCode()
		}
	}
	return refusal
}
