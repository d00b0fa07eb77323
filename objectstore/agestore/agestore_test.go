package agestore_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/agestore"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() string { return must(age.GenerateX25519Identity()).String() }

func keyFile(t *testing.T, lines ...string) string {
	file := filepath.Join(t.TempDir(), "key.txt")
	rewrite(t, file, lines...)
	return file
}

func rewrite(t *testing.T, file string, lines ...string) {
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, inner objectstore.Store, keys ...string) *agestore.Store {
	return must(agestore.Open(inner, agestore.Config{KeyFile: keyFile(t, keys...)}))
}

func read(ctx context.Context, store objectstore.Store, key string) ([]byte, error) {
	body, err := store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// plainSizes lists sizes as they were put, which the acceptance suite expects.
type plainSizes struct{ objectstore.Store }

func (s plainSizes) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	objects, err := s.Store.List(ctx, folder)
	for i, object := range objects {
		objects[i].Size = int64(len(must(read(ctx, s, object.Key))))
	}
	return objects, err
}

func TestAcceptance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) objectstore.Store { return plainSizes{open(t, dirstore.Open(t.TempDir()), newKey())} })
}

func TestAgeItselfReadsEverySizeWithAnyOneKey(t *testing.T) {
	const chunk = 64 << 10
	for _, keys := range [][]string{{newKey(), newKey()}, {must(age.GenerateHybridIdentity()).String()}} {
		inner := dirstore.Open(t.TempDir())
		store := open(t, inner, keys...)
		for _, size := range []int{0, 1, chunk - 1, chunk, chunk + 1, 2 * chunk, 2*chunk + 1} {
			want := storetest.Random(size)
			storetest.Put(t, store, "key", want)
			for _, key := range keys {
				stored := bytes.NewReader(must(read(t.Context(), inner, "key")))
				got, err := io.ReadAll(must(age.Decrypt(stored, must(age.ParseIdentities(strings.NewReader(key)))...)))
				if err != nil || !bytes.Equal(got, want) {
					t.Errorf("%d bytes came back as %d, %v", size, len(got), err)
				}
			}
		}
	}
}

func TestOnlyRecordsStayReadable(t *testing.T) {
	inner, data := dirstore.Open(t.TempDir()), []byte("a password")
	store := open(t, inner, newKey())
	for key, wantReadable := range map[string]bool{"a.json": true, "a.zst": false, "json": false} {
		storetest.Put(t, store, "put/"+key, data)
		if err := store.Create(t.Context(), "created/"+key, data); err != nil {
			t.Fatal(err)
		}
		for _, key := range []string{"put/" + key, "created/" + key} {
			if readable := bytes.Contains(must(read(t.Context(), inner, key)), data); readable != wantReadable {
				t.Errorf("%s: readable is %v", key, readable)
			}
		}
	}
}

func TestEmptyCreateIsStoredEmpty(t *testing.T) {
	store := open(t, dirstore.Open(t.TempDir()), newKey())
	if err := store.Create(t.Context(), "key", nil); err != nil {
		t.Fatal(err)
	}
	if listed := must(store.List(t.Context(), "")); len(listed) != 1 || listed[0].Size != 0 {
		t.Errorf("listed %v, want one object of size 0", listed)
	}
	storetest.WantObject(t, store, "key", nil)
}

func TestVersion1SampleStillReads(t *testing.T) {
	samples := dirstore.Open("testdata")
	store := must(agestore.Open(samples, agestore.Config{OldKeyFile: "testdata/sample-key.txt"}))
	storetest.WantObject(t, store, "v1.age", []byte("Written with the stanza paddock-key-v1.\n"))

	public := must(age.ParseIdentities(bytes.NewReader(must(os.ReadFile("testdata/sample-key.txt")))))[0].(*age.X25519Identity).Recipient()
	if _, err := read(t.Context(), open(t, samples, newKey()), "v1.age"); !errors.Is(err, objectstore.ErrNoKey) ||
		!strings.Contains(err.Error(), public.String()[:20]) {
		t.Errorf("got %v, want the name of the key that it needs", err)
	}
}

// served answers every Get with one body.
type served struct {
	objectstore.Store
	body io.Reader
}

func (s *served) Get(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(s.body), nil
}

func TestDamageOutagesAndWrongKeysAreToldApart(t *testing.T) {
	const magicSize = len("age-encryption.org/") // With that altered, the caller gets bytes that its own checks refuse.
	inner := &served{Store: dirstore.Open(t.TempDir())}
	store := open(t, inner, newKey())
	storetest.Put(t, store, "key", []byte("contents"))
	good, outage := must(read(t.Context(), inner.Store, "key")), errors.New("outage")
	expect := func(what string, at int, body io.Reader, want error) {
		t.Helper()
		inner.body = body
		_, err := read(t.Context(), store, "key")
		for _, kind := range []error{objectstore.ErrDamaged, objectstore.ErrNoKey, outage, io.EOF} {
			if errors.Is(err, kind) != errors.Is(want, kind) {
				t.Fatalf("%s at %d: got %v, want %v", what, at, err, want)
			}
		}
	}
	for at := range len(good) + 1 {
		expect("an outage", at, io.MultiReader(bytes.NewReader(good[:at]), iotest.ErrReader(outage)), outage)
	}
	for at := magicSize; at < len(good); at++ {
		expect("a cut", at, bytes.NewReader(good[:at]), objectstore.ErrDamaged)
		for _, bit := range []byte{1, 0x20} {
			bad := bytes.Clone(good)
			bad[at] ^= bit
			expect("a flipped bit", at, bytes.NewReader(bad), objectstore.ErrDamaged)
		}
	}
	store = open(t, inner, newKey())
	expect("another key", 0, bytes.NewReader(good), objectstore.ErrNoKey)
}

func TestKeyFileIsReadAtEveryUseAndItsLossStoresNothing(t *testing.T) {
	inner, first, second := dirstore.Open(t.TempDir()), newKey(), newKey()
	file := keyFile(t, first)
	store := must(agestore.Open(inner, agestore.Config{KeyFile: file}))
	rewrite(t, file, second)
	storetest.Put(t, store, "a", []byte("a"))
	storetest.WantObject(t, open(t, inner, second), "a", []byte("a"))

	rewrite(t, file)
	for _, err := range []error{store.Put(t.Context(), "b", strings.NewReader("b"), 1), store.Create(t.Context(), "b", []byte("b"))} {
		if !errors.Is(err, objectstore.ErrNoKey) {
			t.Errorf("with an empty key file, a write gave %v", err)
		}
	}
	storetest.WantKeys(t, inner, "", "a")
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	inner, key := dirstore.Open(t.TempDir()), newKey()
	storetest.Put(t, open(t, inner, key), "a", []byte("a"))
	for _, text := range []string{
		"# created: today\r\n" + key + "\r\n",
		"\ufeff" + key,
		"  # indented\n\n\t" + key + " \n",
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key + "\r\n")),
	} {
		storetest.WantObject(t, open(t, inner, text), "a", []byte("a"))
	}
}

func TestBadKeyFilesAreRefusedAndNotQuoted(t *testing.T) {
	inner, key := dirstore.Open(t.TempDir()), must(age.GenerateX25519Identity())
	secret := key.String()
	for file, want := range map[string]string{
		"":                                     "needs a key file",
		filepath.Join(t.TempDir(), "absent"):   "no such file",
		t.TempDir():                            "is a directory",
		keyFile(t, "# nothing"):                "no key in it",
		keyFile(t, key.Recipient().String()):   "line 1 is a public key",
		keyFile(t, "", secret[:len(secret)-1]): "line 2 is not a whole secret key",
		keyFile(t, strings.Repeat("#", 5<<20)): "over 4 MiB",
		keyFile(t, secret, must(age.GenerateHybridIdentity()).String()): "can't mix post-quantum and classic",
	} {
		_, err := agestore.Open(inner, agestore.Config{KeyFile: file})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret[20:30]) {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
	if _, err := agestore.Open(open(t, inner, secret), agestore.Config{KeyFile: keyFile(t, secret)}); err == nil {
		t.Error("a store was encrypted twice")
	}
}

// glancing reads the start of a body, as a driver does before it finds the store down.
type glancing struct{ objectstore.Store }

func (glancing) Put(_ context.Context, _ string, body io.ReaderAt, _ int64) error {
	_, err := body.ReadAt(make([]byte, 1<<20), 0)
	return err
}

func TestUploadEncryptsOnlyWhatIsRead(t *testing.T) {
	// Reading on to the size that is claimed would meet the body's end, and fail.
	if err := open(t, glancing{dirstore.Open(t.TempDir())}, newKey()).Put(t.Context(), "key", bytes.NewReader(make([]byte, 2<<20)), 1<<40); err != nil {
		t.Error(err)
	}
}

// countedRanges notes how much each ranged read asks for.
type countedRanges struct {
	objectstore.Store
	requests, bytes atomic.Int64
}

func (s *countedRanges) Ranges(object objectstore.Object) objectstore.RangeReader {
	return func(ctx context.Context, offset, length int64) ([]byte, error) {
		s.requests.Add(1)
		s.bytes.Add(length)
		return objectstore.Ranges(s.Store, object)(ctx, offset, length)
	}
}

func TestRangeIsDecryptedFromOneRequestOnceTheEndsAreKnown(t *testing.T) {
	const chunk = 64 << 10
	inner := &countedRanges{Store: dirstore.Open(t.TempDir())}
	var manyKeys []string
	for range 12 {
		manyKeys = append(manyKeys, must(age.GenerateHybridIdentity()).String())
	}
	store := open(t, inner, newKey())
	for _, writer := range []objectstore.Store{store, inner, open(t, inner, manyKeys...)} {
		reader, isEncrypted := writer.(*agestore.Store)
		if !isEncrypted {
			reader = store
		}
		for _, size := range []int64{0, 1, chunk, chunk + 1, 20*chunk + 5} {
			data := storetest.Random(int(size))
			storetest.Put(t, writer, "key", data)
			ranges := reader.Ranges(must(store.List(t.Context(), ""))[0])
			for i, r := range [][2]int64{{0, 1}, {chunk - 1, 2}, {chunk + 7, 5 * chunk}, {size / 2, size}, {size, 1}} {
				inner.requests.Store(0)
				inner.bytes.Store(0)
				got, err := ranges(t.Context(), r[0], r[1])
				if err != nil || !bytes.Equal(got, data[min(r[0], size):min(r[0]+r[1], size)]) {
					t.Fatalf("%d bytes from %d of %d came back as %d, %v", r[1], r[0], size, len(got), err)
				}
				if i > 0 && reader == store && (inner.requests.Load() > 1 || inner.bytes.Load() > r[1]+3*chunk) {
					t.Errorf("%d bytes took %d requests for %d", r[1], inner.requests.Load(), inner.bytes.Load())
				}
			}
		}
	}
}

func TestRangeTellsDamageFromAWrongKey(t *testing.T) {
	inner := dirstore.Open(t.TempDir())
	store := open(t, inner, newKey())
	storetest.Put(t, store, "key", storetest.Random(300_000))
	stored := must(read(t.Context(), inner, "key"))
	stored[100_000] ^= 1
	storetest.Put(t, inner, "key", stored)
	object := must(store.List(t.Context(), ""))[0]
	for reader, want := range map[*agestore.Store]error{store: objectstore.ErrDamaged, open(t, inner, newKey()): objectstore.ErrNoKey} {
		if _, err := reader.Ranges(object)(t.Context(), 90_000, 1); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
