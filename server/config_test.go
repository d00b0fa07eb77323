package server

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/objectstore/miniostore"
)

func TestSettingsDescribeAMember(t *testing.T) {
	for _, test := range []struct {
		name, id, addr string
		host           string
		port           int
		noPort         bool
		warning        string
	}{
		{name: "the line's port", id: "1", host: "127.0.0.1", port: 2181},
		{name: "Addr over the line's port", id: "1", addr: "localhost:0", host: "localhost"},
		{name: "Addr alone", id: "2", addr: "127.0.0.1:2182", host: "127.0.0.1", port: 2182},
		{name: "no port", id: "2", noPort: true},
		{name: "another role", id: "4", noPort: true, warning: "server.4 says observer"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var log strings.Builder
			cfg, err := Config{DataDir: t.TempDir(), Addr: test.addr, Settings: map[string]string{
				"myid": test.id, "initLimit": "10", "syncLimit": "5", "peerType": "participant",
				"server.1": "a:2888:3888;127.0.0.1:2181", "server.2": "b:2888:3888",
				"server.3": "c:2888:3888", "server.4": "d:2888:3888:observer",
			}}.parse(slog.New(slog.NewTextHandler(&log, nil)))
			if err != nil {
				t.Fatal(err)
			}
			if n := cfg.Network; n.Address != test.host || n.Port != test.port || n.NoPort != test.noPort {
				t.Errorf("got %+v", n)
			}
			if got := log.String(); !strings.Contains(got, test.warning) || (got == "") != (test.warning == "") {
				t.Errorf("log %q, want %q", got, test.warning)
			}
		})
	}
}

func TestEncryptionThatTheDriverLacksIsRefused(t *testing.T) {
	for driver, encrypts := range map[[2]string]bool{{"aws:kms", "ours"}: true, {"aws:kms", "theirs"}: false, {"AES256"}: false, {}: false} {
		bucket, err := miniostore.Open(t.Context(), miniostore.Config{
			Bucket: "bucket", Endpoint: "http://127.0.0.1:1", AccessKeyID: "id", SecretAccessKey: "key", SSE: driver[0], KMSKeyID: driver[1],
		})
		if err != nil {
			t.Fatal(err)
		}
		c := Config{DataDir: t.TempDir(), Bucket: bucket, Settings: map[string]string{"bucket.sse": "kms", "bucket.kmsKeyId": "ours"}}
		if _, err := c.parse(slog.New(slog.DiscardHandler)); (err == nil) != encrypts {
			t.Errorf("a driver with %q: got %v", driver, err)
		}
	}
}
