package archive

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock-zk/paddock/internal/frugal"
	"github.com/paddock-zk/paddock/objectstore"
)

var fuzzedTimeline = Identity{Version: formatVersion, Cluster: "cluster", Timeline: 1, ID: "id"}

func packText(t testing.TB, text string) []byte {
	t.Helper()
	p, err := New(nil, t.TempDir()).pack(gentle, func(w io.Writer) (label, error) {
		_, err := io.WriteString(w, text)
		return label{Timeline: fuzzedTimeline.ID}, err
	})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	object, err := io.ReadAll(p)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func expand(object []byte) (l label, size int64, err error) {
	l, err = unpack(bytes.NewReader(object), fuzzedTimeline, piece{key: "key"}, func(plain io.Reader) (err error) {
		size, err = io.Copy(io.Discard, plain)
		return err
	})
	return l, size, err
}

func TestLargeObjectTellsACutDownloadFromDamage(t *testing.T) {
	random := make([]byte, largeObject+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	object, cut := packText(t, string(random)), errors.New("cut")
	if _, size, err := expand(object); size != largeObject+1 || err != nil {
		t.Errorf("expanded %d bytes, and got %v", size, err)
	}
	half := io.MultiReader(bytes.NewReader(object[:len(object)/2]), iotest.ErrReader(cut))
	if _, err := unpack(half, fuzzedTimeline, piece{}, func(io.Reader) error { return nil }); !errors.Is(err, cut) || errors.Is(err, ErrDamaged) {
		t.Errorf("a cut download gave %v", err)
	}
	object[len(object)/2] ^= 1
	if _, _, err := expand(object); !errors.Is(err, ErrDamaged) {
		t.Errorf("a flipped bit gave %v", err)
	}
}

func TestObjectIsNotExpandedPastItsDeclaredSize(t *testing.T) {
	object := bytes.Replace(packText(t, strings.Repeat("x", 5_000_000)), []byte(`"size":5000000`), []byte(`"size":     50`), 1)
	if _, size, err := expand(object); size > 51 || !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "the 50 bytes") {
		t.Errorf("expanded %d bytes, and got %v", size, err)
	}
}

// FuzzBucketObjects reads its input as a compressed object, as each JSON record, and as a listing's keys.
func FuzzBucketObjects(f *testing.F) {
	f.Add(packText(f, strings.Repeat("some text, ", 20)))
	f.Add(encode(Timeline{Identity: fuzzedTimeline, Origin: FirstBoot, Voters: []int64{1, 2}}))
	f.Add(encode(Heartbeat{Version: formatVersion, Zxid: 7, Sealed: true}))
	f.Add([]byte(strings.Join([]string{snapshotKey(fuzzedTimeline, 2), segmentKey(1, 1, 4), segmentKey(1, 4, 9)}, " ")))
	f.Fuzz(func(t *testing.T, input []byte) {
		const window = maxZstdWindow >> 10 // The decoder may take twice its window, which is checked.
		frugal.Check(t, len(input)+window)
		switch l, size, err := expand(input); {
		case size-1 > max(l.Size, 0) || err == nil && size != l.Size:
			t.Fatalf("an object of %d bytes expanded to %d (%v)", l.Size, size, err)
		case err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrTooNew) && !errors.Is(err, objectstore.ErrNoKey):
			t.Fatalf("%v is no verdict on the object", err)
		}
		checkRecord[Timeline](t, input)
		checkRecord[Heartbeat](t, input)
		checkRecord[operatorMark](t, input)

		var objects []objectstore.Object
		for key := range strings.FieldsSeq(string(input)) {
			objects = append(objects, objectstore.Object{Key: key})
		}
		route := newListing(fuzzedTimeline, objects).newestRoute()
		for i := 1; i < len(route); i++ {
			if route[i].last <= route[i-1].last {
				t.Fatalf("the route %+v goes back", route)
			}
		}
	})
}

func checkRecord[T any](t *testing.T, text []byte) {
	var first, again T
	if decode("key", text, &first) != nil {
		return
	}
	if err := decode("key", encode(first), &again); err != nil || !bytes.Equal(encode(first), encode(again)) {
		t.Fatalf("%+v came back as %+v (%v)", first, again, err)
	}
}
