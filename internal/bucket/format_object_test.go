package bucket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

var someTimeline = Identity{Version: formatVersion, Cluster: "cluster", Timeline: 1, ID: "id"}

func packText(t testing.TB, text string) []byte {
	t.Helper()
	p, err := New(damagedStore{}, t.TempDir()).pack(shipperEncoders, someTimeline, objectInfo{}, contents{fill: func(w *frameWriter) (label, error) {
		_, err := io.WriteString(w, text)
		return label{}, err
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	object, err := io.ReadAll(io.NewSectionReader(p.body, 0, p.size))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func expand(object []byte) (l label, size int64, err error) {
	l, err = unpack(bytes.NewReader(object), someTimeline, objectInfo{key: "key"}, decoding{}, func(plain io.Reader) (err error) {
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
	if _, err := unpack(half, someTimeline, objectInfo{}, decoding{}, func(io.Reader) error { return nil }); !errors.Is(err, cut) || errors.Is(err, ErrDamaged) {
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
