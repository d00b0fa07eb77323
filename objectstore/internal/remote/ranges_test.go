package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/objectstore"
)

// rangedBucket holds one object, and takes a second to answer.
type rangedBucket struct {
	API
	object []byte
	// alter may change the answer to each request, which it counts from 0.
	alter func(request int, part Range, answer *Download) error

	mu                                     sync.Mutex
	requests, inFlight, mostInFlight, open int
	asked                                  int64 // The end of the furthest range.
}

func newRangedBucket(size int) *rangedBucket {
	b := &rangedBucket{object: make([]byte, size), alter: func(int, Range, *Download) error { return nil }}
	_, _ = rand.NewChaCha8([32]byte{}).Read(b.object)
	return b
}

func (b *rangedBucket) Explain(err error) error { return err }

func (b *rangedBucket) GetObject(_ context.Context, _ string, part Range) (Download, error) {
	b.mu.Lock()
	request := b.requests
	b.requests, b.inFlight, b.asked = request+1, b.inFlight+1, max(b.asked, part.Offset+part.Length)
	b.mostInFlight = max(b.mostInFlight, b.inFlight)
	b.mu.Unlock()
	time.Sleep(time.Second)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight--
	answer := b.answer(part)
	if err := b.alter(request, part, &answer); err != nil {
		return Download{}, err
	}
	b.open++
	answer.Body = countedBody{answer.Body, sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.open--
	})}
	return answer, nil
}

func (b *rangedBucket) answer(part Range) Download {
	data := b.object
	if part != (Range{}) {
		data = data[part.Offset:][:part.Length]
	}
	return Download{io.NopCloser(bytes.NewReader(data)), int64(len(data)), "first"}
}

type countedBody struct {
	io.Reader
	closed func()
}

func (b countedBody) Close() error {
	b.closed()
	return nil
}

func (b *rangedBucket) get(t *testing.T) io.Reader {
	body, err := New(b, Location{}).Get(t.Context(), "key")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if body.Close(); b.open != 0 {
			t.Errorf("%d answers are still open", b.open)
		}
	})
	return body
}

func cutAfter(answer *Download, size int64) {
	answer.Body = io.NopCloser(io.MultiReader(io.LimitReader(answer.Body, size), iotest.ErrReader(errors.New("cut"))))
}

func TestLargeObjectComesInParallelRangesWithinTheReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newRangedBucket(2*objectstore.MaxReadAhead + 1)
		body, read := b.get(t), 0
		for _, upTo := range []int{100_000, 5 * rangeSize, len(b.object)} {
			got := make([]byte, upTo-read)
			if _, err := io.ReadFull(body, got); err != nil || !bytes.Equal(got, b.object[read:upTo]) {
				t.Fatalf("got other bytes up to %d, and %v", upTo, err)
			}
			time.Sleep(time.Hour)
			if read = upTo; b.asked > int64(read)+objectstore.MaxReadAhead || read < splitAfter && b.requests != 1 {
				t.Errorf("at %d, %d requests have asked up to %d", read, b.requests, b.asked)
			}
		}
		if _, err := body.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || b.mostInFlight != rangesInFlight || b.requests != 2*rangesInFlight+1 {
			t.Errorf("%d of %d requests were in flight at once, and the end was %v", b.mostInFlight, b.requests, err)
		}
	})
}

func TestSplitDownloadGivesTheFirstObjectWholeOrAnError(t *testing.T) {
	const late = 3 * rangeSize
	b := newRangedBucket(5*rangeSize + 1)
	for name, c := range map[string]struct {
		alter func(request int, part Range, answer *Download) error
		want  error
	}{
		"every answer is cut": {alter: func(_ int, _ Range, answer *Download) error {
			if answer.Length > 700_000 {
				cutAfter(answer, 700_000)
			}
			return nil
		}},
		"requests fail for a while": {alter: func(request int, _ Range, answer *Download) error {
			if request == 0 { // So that only the ranges can do it.
				cutAfter(answer, rangeSize)
			} else if request < 12 || answer.Length > rangeSize {
				return errors.New("down")
			}
			return nil
		}},
		"the store ignores ranges": {alter: func(_ int, _ Range, answer *Download) error {
			*answer = b.answer(Range{})
			return nil
		}},
		"it is replaced": {alter: func(_ int, part Range, answer *Download) error {
			if part.Offset >= late {
				answer.Body, answer.Version = io.NopCloser(bytes.NewReader(make([]byte, part.Length))), "second"
			}
			return nil
		}},
		"it is deleted, and the first answer is cut": {want: objectstore.ErrNotFound, alter: func(request int, part Range, answer *Download) error {
			if request == 0 {
				cutAfter(answer, rangeSize)
			} else if part.Offset+part.Length > late {
				return objectstore.ErrNotFound
			}
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := &rangedBucket{object: b.object, alter: c.alter}
				got, err := io.ReadAll(b.get(t))
				if !errors.Is(err, c.want) || !bytes.HasPrefix(b.object, got) || err == nil && len(got) != len(b.object) {
					t.Errorf("got %d bytes and %v", len(got), err)
				}
			})
		})
	}
}

func TestRangeSurvivesACutAndAStoreThatIgnoresIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newRangedBucket(1000)
		for name, alter := range map[string]func(*Download){
			"cut":     func(answer *Download) { cutAfter(answer, 10) },
			"ignored": func(answer *Download) { *answer = b.answer(Range{}) },
		} {
			b.requests, b.alter = 0, func(request int, _ Range, answer *Download) error {
				if request == 0 {
					alter(answer)
				}
				return nil
			}
			got, err := New(b, Location{}).Ranges(objectstore.Object{Key: "key", Size: 1000})(t.Context(), 300, 200)
			if err != nil || !bytes.Equal(got, b.object[300:500]) || b.open != 0 {
				t.Errorf("%s: got %d other bytes and %v, with %d answers open", name, len(got), err, b.open)
			}
		}
	})
}
