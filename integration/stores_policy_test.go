//go:build interop

package integration

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/awsstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

// manualPolicy returns the manual's IAM policy, for the prefix that the rig ships to.
func manualPolicy(t *testing.T, bucket string) string {
	return strings.NewReplacer("my-bucket", bucket, "zookeeper/production", "some/prefix").Replace(manualExample(t, "bucket.md", "json", "s3:ListBucket"))
}

// withoutAction puts an action that Paddock has no use for in the place of one.
func withoutAction(policy, action string) string {
	if action == "s3:ListBucket" {
		return strings.Replace(policy, action, "s3:GetBucketTagging", 1)
	}
	return strings.Replace(policy, action, "s3:GetObjectRetention", 1)
}

func replaceFile(t *testing.T, file, text string) {
	t.Helper()
	if err := errors.Join(os.WriteFile(file+".new", []byte(text), 0o600), os.Rename(file+".new", file)); err != nil {
		t.Fatal(err)
	}
}

// useEveryCall makes each kind of request that a driver has.
func useEveryCall(t *testing.T, server *rig.MinIO, bucket string, store objectstore.Store) error {
	ctx := t.Context()
	_, listErr := store.List(ctx, "")
	putErr := store.Put(ctx, "key", bytes.NewReader(make([]byte, storetest.LargeSize)), storetest.LargeSize)
	body, getErr := store.Get(ctx, "key")
	if getErr == nil {
		_, getErr = io.Copy(io.Discard, body)
		body.Close()
	}
	cut, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = store.Put(cut, "cut", hookedZeros{cancel}, storetest.LargeSize) // It must fail, and its abort is silent.
	open, abortErr := minio.Core{Client: server.Client}.ListMultipartUploads(ctx, bucket, "some/prefix/cut", "", "", "", 10)
	if len(open.Uploads) > 0 {
		abortErr = objectstore.ErrDenied
	}
	return errors.Join(listErr, putErr, getErr, abortErr, store.Delete(ctx, "key"))
}

func TestManualsPolicyIsEnoughAndNeedsEachAction(t *testing.T) {
	server, file := rig.StartMinIO(t), filepath.Join(t.TempDir(), "credentials")
	useStoreEnv(t, server)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	actions := regexp.MustCompile(`s3:[A-Z]\w+`).FindAllString(manualPolicy(t, "bucket"), -1)
	if len(actions) == 0 {
		t.Fatal("the policy has no actions")
	}
	for _, driver := range storeDrivers {
		for _, dropped := range append(actions, "nothing") {
			bucket := server.NewBucket(t)
			replaceFile(t, file, server.Restricted(t, withoutAction(manualPolicy(t, bucket), dropped)))
			config := awsstore.Config{Endpoint: server.Endpoint, Bucket: bucket, Prefix: "some/prefix"}
			err := useEveryCall(t, server, bucket, openS3Store(t, driver, config))
			if dropped == "nothing" && err != nil || dropped != "nothing" && !errors.Is(err, objectstore.ErrDenied) {
				t.Errorf("%s without %s: got %v", driver, dropped, err)
			}
			config.Prefix = "some/other"
			if err := openS3Store(t, driver, config).Create(t.Context(), "key", nil); !errors.Is(err, objectstore.ErrDenied) {
				t.Errorf("%s wrote to another prefix: %v", driver, err)
			}
		}
	}
}

func TestServerLivesOnTheManualsPolicyAndTakesRotatedCredentials(t *testing.T) {
	store := rig.StartMinIO(t)
	for _, driver := range storeDrivers {
		t.Run(driver, func(t *testing.T) {
			bucket, file := store.NewBucket(t), filepath.Join(t.TempDir(), "credentials")
			policy := manualPolicy(t, bucket)
			server := rig.NewPaddock(t, treeSettings(rig.Settings{"bucket.driver": driver, "bucket.heartbeat": "200ms", "bucket.probeInterval": "100ms"}))
			store.Attach(bucket, server)
			server.Env = append(server.Env, "AWS_ACCESS_KEY_ID=", "AWS_SHARED_CREDENTIALS_FILE="+file)
			replaceFile(t, file, store.Restricted(t, policy))
			server.Start().AwaitMetric("zk_bucket_access", "ok")

			replaceFile(t, file, store.Restricted(t, withoutAction(policy, "s3:PutObject")))
			server.AwaitMetric("zk_bucket_access", "denied")
			writeVariety(t, connectZk(t, server.Addr), "/root")
			server.AwaitMetric("zk_bucket_state", "failing")

			replaceFile(t, file, store.Restricted(t, policy))
			server.AwaitMetric("zk_bucket_access", "ok")
			wantRestore(t, server)
		})
	}
}
