//go:build interop

package versions

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"filippo.io/age"
	"github.com/dustin/go-humanize"
	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/agestore"
	"github.com/paddock-zk/paddock/objectstore/miniostore"
)

var (
	txns      = flag.Int64("txns", 10_000_000, "how many transactions the history has, at least a million")
	perSecond = flag.Int64("rate", 300_000, "how many of them were made in each second, and so lie in one segment")
	keep      = flag.String("keep", "", "keep the buckets in this `folder`, and use those that an earlier run left there")
	runs      = flag.Int("runs", 5, "how often each indexed search is made")
)

const bucketName = "versions"

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func BenchmarkVersions(b *testing.B) {
	if *txns < 1_000_000 || *txns%wanted != 0 || *perSecond <= 0 || *runs <= 0 {
		b.Fatal("TXNS must be a multiple of 100 from a million up, and RATE and RUNS positive")
	}
	dir := cmp.Or(*keep, b.TempDir())
	server := rig.StartMinIOIn(b, filepath.Join(dir, "minio"))
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		b.Setenv(name, value)
	}
	if exists, err := server.Client.BucketExists(b.Context(), bucketName); !exists {
		must(b, cmp.Or(err, server.Client.MakeBucket(b.Context(), bucketName, minio.MakeBucketOptions{})))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nBucket\tZnode\tIndexed, first\tmedian\trequests\tbytes\tScanned\trequests\tbytes")
	for _, kind := range []string{"plain", "encrypted"} {
		s3, err := miniostore.Open(b.Context(), miniostore.Config{Bucket: bucketName, Prefix: fmt.Sprintf("%s-%d-%d", kind, *txns, *perSecond), Endpoint: server.Endpoint})
		must(b, err)
		counter := &countedStore{Store: s3}
		var store objectstore.Store = counter
		if kind == "encrypted" {
			store, err = agestore.Open(counter, agestore.Config{KeyFile: keyFile(b, dir)})
			must(b, err)
		}
		prepare(b, store)
		for _, path := range []string{hotPath, seldomPath, neverPath} {
			var indexed []cost
			for range *runs {
				indexed = append(indexed, search(b, store, counter, path))
			}
			first := indexed[0].took
			slices.SortFunc(indexed, func(a, b cost) int { return cmp.Compare(a.took, b.took) })
			counter.hidesIndexes = true
			fmt.Fprintf(table, "%s\t%s\t%.2f s\t%s\t%s\n", kind, filepath.Base(path), first.Seconds(), indexed[len(indexed)/2], search(b, store, counter, path))
			counter.hidesIndexes = false
		}
	}
}

func keyFile(b *testing.B, dir string) string {
	file := filepath.Join(dir, "bucket.key")
	if _, err := os.Stat(file); err != nil {
		key, err := age.GenerateX25519Identity()
		must(b, err)
		must(b, os.WriteFile(file, []byte(key.String()), 0o600))
	}
	return file
}

// prepare builds the bucket, unless an earlier run has finished that.
func prepare(b *testing.B, store objectstore.Store) {
	const finished = "finished.json"
	objects, err := store.List(b.Context(), "")
	must(b, err)
	if !slices.ContainsFunc(objects, func(o objectstore.Object) bool { return o.Key == finished }) {
		for _, o := range objects {
			must(b, store.Delete(b.Context(), o.Key))
		}
		began := time.Now()
		build(b, bucket.New(store, b.TempDir()))
		must(b, store.Create(b.Context(), finished, nil))
		fmt.Printf("Built %s in %s.\n", store, time.Since(began).Round(time.Second))
	}
	for _, folder := range []string{"1/logs/", "1/index/"} {
		objects, err := store.List(b.Context(), folder)
		must(b, err)
		var size uint64
		for _, o := range objects {
			size += uint64(o.Size)
		}
		fmt.Printf("%s/%s has %d objects, of %s in all.\n", store, folder, len(objects), humanize.Bytes(size))
	}
}

type cost struct {
	took            time.Duration
	requests, bytes int64
}

func (c cost) String() string {
	return fmt.Sprintf("%.2f s\t%d\t%s", c.took.Seconds(), c.requests, humanize.Bytes(uint64(c.bytes)))
}

// search asks as the console does, with a reader that knows nothing yet, and checks the answer.
func search(b *testing.B, store objectstore.Store, counter *countedStore, path string) cost {
	reader := bucket.New(store, "")
	defer reader.Wait()
	counter.requests.Store(0)
	counter.bytes.Store(0)
	began := time.Now()
	page, err := reader.ReadVersions(b.Context(), bucket.VersionQuery{Path: path, Limit: wanted, OneCore: true})
	c := cost{time.Since(began), counter.requests.Load(), counter.bytes.Load()}
	timeline, latestErr := reader.Latest(b.Context())
	must(b, errors.Join(err, latestErr))

	var got, want []bucket.Zxid
	for i := *txns - 1; i >= 0 && len(want) < wanted && path != neverPath; i-- {
		if pathOf(i) == path {
			want = append(want, timeline.Base+bucket.Zxid(i+1))
		}
	}
	for _, v := range page.Versions {
		if got = append(got, v.Zxid); v.Author == nil || v.Author.Users[0] != userOf(v.Session) {
			b.Fatalf("%s of session %d is %s", v.Zxid, v.Session, v.Author)
		}
	}
	if !slices.Equal(got, want) || len(got) < wanted && page.End != bucket.EndWindow {
		b.Fatalf("%s: got %v, which ends with %q, and want %v", path, got, page.End, want)
	}
	return c
}

// countedStore counts a listing as a request for each 1,000 objects, and a download as one, though a driver splits a large one.
type countedStore struct {
	objectstore.Store
	hidesIndexes    bool
	requests, bytes atomic.Int64
}

func (s *countedStore) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	objects, err := s.Store.List(ctx, folder)
	s.requests.Add(1 + int64(len(objects))/1000)
	return slices.DeleteFunc(objects, func(o objectstore.Object) bool { return s.hidesIndexes && strings.Contains(o.Key, "/index/") }), err
}

func (s *countedStore) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	s.requests.Add(1)
	body, err := s.Store.Get(ctx, key)
	return countedBody{body, &s.bytes}, err
}

func (s *countedStore) Ranges(o objectstore.Object) objectstore.RangeReader {
	read := objectstore.Ranges(s.Store, o)
	return func(ctx context.Context, offset, length int64) ([]byte, error) {
		s.requests.Add(1)
		p, err := read(ctx, offset, length)
		s.bytes.Add(int64(len(p)))
		return p, err
	}
}

type countedBody struct {
	io.ReadCloser
	bytes *atomic.Int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.bytes.Add(int64(n))
	return n, err
}
