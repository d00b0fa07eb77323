package s3store

import (
	"strings"
	"testing"
)

func TestResolveFillsGaps(t *testing.T) {
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ENDPOINT_URL_S3", "HTTP://127.0.0.1:9000/")
	got, err := Config{Bucket: "bucket", Prefix: "/a/b"}.Resolve()
	want := Config{Bucket: "bucket", Prefix: "a/b/", Endpoint: "http://127.0.0.1:9000", Region: "eu-west-1"}
	if err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if url := New(nil, got).String(); url != "s3://bucket/a/b" {
		t.Errorf("the store's URL is %s", url)
	}
}

func TestResolveRefuses(t *testing.T) {
	for config, want := range map[Config]string{
		{}:                                   "bucket name",
		{Bucket: "bucket/prefix"}:            "bucket name",
		{Bucket: "bucket", Prefix: "a/../b"}: "bucket prefix",
		{Bucket: "bucket", SecretAccessKey: "hunter2"}:                 "give both",
		{Bucket: "bucket", SSE: "kms"}:                                 "must be AES256 or aws:kms",
		{Bucket: "bucket", SSE: SSES3, KMSKeyID: "key"}:                "needs server-side encryption aws:kms",
		{Bucket: "bucket", Endpoint: "http://minio", CAFile: "ca.pem"}: "does not use TLS",
		{Bucket: "bucket", Endpoint: "minio:9000"}:                     "must look like https://host",
		{Bucket: "bucket", Endpoint: "127.0.0.1:9000"}:                 "must look like https://host",
		{Bucket: "bucket", Endpoint: "s3://minio"}:                     "must look like https://host",
		{Bucket: "bucket", Endpoint: "http://:9000"}:                   "must look like https://host",
		{Bucket: "bucket", Endpoint: "http://minio/bucket"}:            "no path; use http://minio,",
		{Bucket: "bucket", Endpoint: "me:hunter2@minio"}:               "no user, password",
	} {
		_, err := config.Resolve()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q and no secret", config, err, want)
		}
	}
}
