package azurestore

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/internal/remote"
)

// api is a [remote.API].
type api struct {
	client    *container.Client
	container string
	// isVersioned is from the answer to the last write.
	isVersioned *atomic.Bool
}

func (a api) PutObject(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	options := &blockblob.UploadOptions{TransactionalValidation: checksum(data)}
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	response, err := a.client.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), options)
	if err == nil {
		a.isVersioned.Store(response.VersionID != nil)
	}
	return err
}

// PutLarge stages blocks and commits their list. Azure has no abort, and drops uncommitted blocks after a week.
func (a api) PutLarge(ctx context.Context, key string, body remote.Large) error {
	client, ids := a.client.NewBlockBlobClient(key), make([]string, body.Parts())
	err := body.SendParts(ctx, func(ctx context.Context, i int, data []byte) error {
		// All writers of a key share its staged blocks, so numbers could mix two uploads. Ids must have one length.
		ids[i] = base64.StdEncoding.EncodeToString([]byte(rand.Text()[:24]))
		_, err := client.StageBlock(ctx, ids[i], streaming.NopCloser(bytes.NewReader(data)), &blockblob.StageBlockOptions{TransactionalValidation: checksum(data)})
		return err
	})
	if err != nil {
		return err
	}
	return remote.Watch(ctx, func(ctx context.Context) error {
		_, err := client.CommitBlockList(ctx, ids, nil)
		return err
	})
}

func checksum(data []byte) blob.TransferValidationType {
	sum := md5.Sum(data)
	return blob.TransferValidationTypeMD5(sum[:])
}

func (a api) GetObject(ctx context.Context, key string, part remote.Range) (remote.Download, error) {
	response, err := a.client.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: part.Offset, Count: part.Length}})
	if err != nil {
		return remote.Download{}, err
	}
	if response.BlobType == nil || response.ContentLength == nil || response.ETag == nil {
		response.Body.Close()
		return remote.Download{}, errNotAzure
	}
	return remote.Download{Body: response.Body, Length: *response.ContentLength, Version: string(*response.ETag)}, nil
}

func (a api) DeleteObject(ctx context.Context, key string) error {
	_, err := a.client.NewBlobClient(key).Delete(ctx, nil)
	return err
}

func (a api) ListObjects(ctx context.Context, prefix, after string) ([]objectstore.Object, error) {
	ctx = context.WithValue(ctx, startFrom{}, after)
	var objects []objectstore.Object
	pages := a.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}})
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		if page.Segment == nil { // The SDK reads any XML or HTML as an empty page.
			return nil, errNotAzure
		}
		for _, item := range page.Segment.BlobItems {
			if isFolder(item) {
				continue
			}
			about := item.Properties
			if item.Name == nil || about == nil || about.ContentLength == nil || about.LastModified == nil {
				return nil, errNotAzure
			}
			objects = append(objects, objectstore.Object{Key: *item.Name, Size: *about.ContentLength, Modified: *about.LastModified})
		}
	}
	return objects, nil
}

// startFrom is the policy that has a listing begin at a key, and the name of that key in a context.
// The SDK has an option for it, which its pager drops.
type startFrom struct{}

func (startFrom) Do(req *policy.Request) (*http.Response, error) {
	if key, _ := req.Raw().Context().Value(startFrom{}).(string); key != "" {
		req.Raw().URL.RawQuery += "&startFrom=" + strings.ReplaceAll(url.QueryEscape(key), "+", "%20")
	}
	return req.Next()
}

// isFolder knows the empty blob that an account with a hierarchical namespace lists for each folder.
func isFolder(item *container.BlobItem) bool {
	mark := item.Metadata["hdi_isfolder"]
	return mark != nil && strings.EqualFold(*mark, "true")
}
