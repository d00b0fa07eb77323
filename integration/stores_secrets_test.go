//go:build interop

package integration

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/awsstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

// wantSSE checks how MinIO says that it has stored each of a bucket's objects.
func wantSSE(t *testing.T, store *rig.MinIO, bucket, want string, least int) {
	t.Helper()
	var count int
	for object := range store.Client.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Recursive: true}) {
		info, err := store.Client.StatObject(t.Context(), bucket, object.Key, minio.StatObjectOptions{})
		if got := info.Metadata.Get("X-Amz-Server-Side-Encryption"); err != nil || got != want {
			t.Errorf("%s is encrypted by %q, %v; want %q", object.Key, got, err, want)
		}
		count++
	}
	if count < least {
		t.Errorf("found %d objects, want at least %d", count, least)
	}
}

func TestServerSideEncryption(t *testing.T) {
	store, keyless := rig.StartMinIOKMS(t), rig.StartMinIO(t)
	useStoreEnv(t, keyless) // So only CAFile vouches for the other.
	large := storetest.Random(storetest.LargeSize)
	for _, driver := range storeDrivers {
		for _, c := range []struct{ sse, key string }{{"", ""}, {"AES256", ""}, {"aws:kms", ""}, {"aws:kms", rig.MinIOKMSKey}} {
			t.Run(driver+"/"+c.sse+"/"+c.key, func(t *testing.T) {
				bucketName := store.NewBucket(t)
				s := openS3Store(t, driver, awsstore.Config{Endpoint: store.Endpoint, CAFile: store.CAFile, Bucket: bucketName, SSE: c.sse, KMSKeyID: c.key})
				for key, data := range map[string][]byte{"small": large[:10], "large": large} {
					storetest.Put(t, s, key, data)
					storetest.WantObject(t, s, key, data)
				}
				if first, second := s.Create(t.Context(), "once", nil), s.Create(t.Context(), "once", nil); first != nil || !errors.Is(second, objectstore.ErrExists) {
					t.Errorf("two creates gave %v and %v", first, second)
				}
				wantSSE(t, store, bucketName, c.sse, 3)
			})
		}
		t.Run(driver+"/refusals", func(t *testing.T) {
			for remedy, config := range map[string]awsstore.Config{
				"check bucket.kmsKeyId": {Endpoint: store.Endpoint, CAFile: store.CAFile, Bucket: store.NewBucket(t), SSE: "aws:kms", KMSKeyID: "mistyped"},
				"unset bucket.sse":      {Endpoint: keyless.Endpoint, Bucket: keyless.NewBucket(t), SSE: "AES256"},
				"set bucket.caFile":     {Endpoint: store.Endpoint, Bucket: store.NewBucket(t)},
			} {
				if _, err := bucket.New(openS3Store(t, driver, config), "").Probe(t.Context(), "1"); !strings.Contains(fmt.Sprint(err), remedy) {
					t.Errorf("got %v, want %q", err, remedy)
				}
			}
		})
	}
}

func TestWipedServerComesBackThroughEveryKindOfEncryption(t *testing.T) {
	store, key := rig.StartMinIOKMS(t), filepath.Join(t.TempDir(), "key.txt")
	if output, err := exec.Command(rig.Tool(t, "age-keygen"), "-o", key).CombinedOutput(); err != nil {
		t.Fatalf("age-keygen: %v\n%s", err, output)
	}
	for _, driver := range storeDrivers {
		t.Run(driver, func(t *testing.T) {
			bucket := store.NewBucket(t)
			server := rig.NewPaddock(t, treeSettings(rig.Settings{
				"bucket.driver": driver, "bucket.heartbeat": "200ms", "bucket.caFile": store.CAFile,
				"bucket.sse": "kms", "bucket.kmsKeyId": rig.MinIOKMSKey, "bucket.age.keyFile": key,
			}))
			store.Attach(bucket, server)
			server.Env = append(server.Env, "AWS_CA_BUNDLE=")
			writeVariety(t, connectZk(t, server.Start().Addr), "/root")
			wantRestore(t, server)
			server.Stop()
			wantSSE(t, store, bucket, "aws:kms", 5)

			delete(server.Settings, "bucket.age.keyFile")
			if output, err := server.Command("bucket", "status"); err == nil || !strings.Contains(output, "set bucket.age.keyFile") {
				t.Errorf("without the key, bucket status gave %v:\n%s", err, output)
			}
		})
	}
}
