//go:build interop

package chdb

import (
	"bytes"
	"context"
	"fmt"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

const rowsPerFile = 3

var queueModes = []string{"ordered", "unordered"}

// inbox is a bucket of files for S3Queue. Together they hold the numbers from 0 up, once each.
type inbox struct {
	store  *rig.MinIO
	bucket string
	files  int
}

func (in *inbox) addFile(ctx context.Context) error {
	var rows bytes.Buffer
	for i := range rowsPerFile {
		fmt.Fprintln(&rows, in.files*rowsPerFile+i)
	}
	_, err := in.store.Client.PutObject(ctx, in.bucket, fmt.Sprintf("%06d.csv", in.files), &rows, int64(rows.Len()), minio.PutObjectOptions{})
	in.files++
	return err
}

// createQueue makes the table MODE_queue, which every process shares.
func (c *clickHouse) createQueue(in *inbox, mode, settings string) {
	c.t.Helper()
	c.query("CREATE TABLE %s_queue (n UInt64) ENGINE = S3Queue('%s/%s/*', '%s', '%s', 'CSV') SETTINGS mode = '%[1]s', keeper_path = '/queues/%[1]s', %[6]s",
		mode, in.store.Endpoint, in.bucket, rig.MinIOAccessKey, rig.MinIOSecretKey, settings)
}
