package server_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/agestore"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

const plainText = "an object's contents"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// FuzzSmallFiles reads its input as the kind of file that its first argument picks.
func FuzzSmallFiles(f *testing.F) {
	var checks []func(*testing.T, []byte)
	add := func(check func(*testing.T, []byte), seeds ...[]byte) {
		for _, seed := range seeds {
			f.Add(uint8(len(checks)), seed)
		}
		checks = append(checks, check)
	}
	own := testkit.NewCA(f, "root").Issue(`a, "b"`)
	add(checkName, own.RawSubject, []byte(`CN=a\,b+OID.1.2=#0c00; O="c"`))

	keyFile, key := filepath.Join(f.TempDir(), "key"), must(age.GenerateX25519Identity()).String()
	if err := os.WriteFile(keyFile, []byte(key), 0o600); err != nil {
		f.Fatal(err)
	}
	stored := &oneObject{}
	bucket := must(agestore.Open(stored, agestore.Config{KeyFile: keyFile}))
	if err := bucket.Create(f.Context(), "key", []byte(plainText)); err != nil {
		f.Fatal(err)
	}
	add(func(t *testing.T, object []byte) { stored.body = object; checkObject(t, bucket, object) }, stored.body)
	add(func(t *testing.T, text []byte) { checkKeyFile(t, keyFile+".other", text) }, []byte("# A comment.\r\n"+key+"\r\n"))

	for _, name := range []string{"paddock.json", "paddock.synced"} {
		sample := must(os.ReadFile("testdata/formats/datadir-v1/version-2/" + name))
		add(func(t *testing.T, text []byte) { checkNote(t, name, text) }, sample, []byte(`{"version":1,"floor":"7","acceptedEpoch":0}`))
	}
	add(func(t *testing.T, text []byte) { checkNote(t, "currentEpoch", text) }, []byte("7\n"))

	f.Fuzz(func(t *testing.T, kind uint8, input []byte) {
		testkit.CheckAllocations(t, len(input))
		checks[int(kind)%len(checks)](t, input)
	})
}

// checkName checks that no byte of a certificate's subject can cut its name short.
func checkName(t *testing.T, name []byte) {
	tlsconf.IsValidDN(string(name))
	if text, err := tlsconf.FormatDN(name); err == nil && strings.Contains(text, "\x00") {
		t.Fatalf("%x is printed as %q", name, text)
	}
}

type oneObject struct {
	objectstore.Store
	body []byte
}

func (*oneObject) String() string { return "store" }

func (s *oneObject) Create(_ context.Context, _ string, body []byte) error {
	s.body = body
	return nil
}

func (s *oneObject) Get(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(s.body)), nil
}

func checkObject(t *testing.T, bucket objectstore.Store, object []byte) {
	var plain []byte
	body, err := bucket.Get(t.Context(), "key")
	if err == nil {
		plain, err = io.ReadAll(body)
	}
	switch {
	case err == nil && string(plain) != plainText && !bytes.Equal(plain, object): // One stored in the clear is passed on.
		t.Fatalf("an object was decrypted to %q", plain)
	case err != nil && errors.Is(err, objectstore.ErrDamaged) == errors.Is(err, objectstore.ErrNoKey):
		t.Fatalf("%v is no verdict on the object", err)
	}
}

func checkKeyFile(t *testing.T, path string, text []byte) {
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := agestore.Open(&oneObject{}, agestore.Config{OldKeyFile: path}); err != nil && !errors.Is(err, objectstore.ErrNoKey) {
		t.Fatalf("%v could be taken for damage in the bucket", err)
	}
}

// checkNote opens a data directory that holds one file. What it takes from there must be stored and read again.
func checkNote(t *testing.T, name string, text []byte) {
	disk := vfs.Disk(faultfs.New().Dir)
	cfg := &config.Config{Storage: config.Storage{DataDir: "/data", LogDir: "/data", CreateDirs: true}}
	open := func() (*storage.Dir, error) {
		return storage.Open(cfg, disk, new(metrics.Registry), slog.New(slog.DiscardHandler))
	}
	empty := must(open())
	err := vfs.WriteAtomically(empty.Snapshots, name, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
	if err := errors.Join(err, empty.Close()); err != nil {
		t.Fatal(err)
	}
	dir, err := open()
	if err != nil {
		return
	}
	if epochs, err := dir.LoadEpochs(0); err == nil && (epochs.Current < 0 || epochs.Accepted < epochs.Current) {
		t.Fatalf("the epochs are %+v", epochs)
	}
	if err := errors.Join(dir.SetCommitted(dir.State().Committed+1), dir.Close()); err != nil {
		t.Fatal(err)
	}
	if again := must(open()).State(); again != dir.State() {
		t.Fatalf("%+v came back as %+v", dir.State(), again)
	}
}
