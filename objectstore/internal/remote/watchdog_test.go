package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// slowLink is a bucket behind a link that moves a byte for each pause.
type slowLink struct {
	API
	pause time.Duration
}

func (l slowLink) PutObject(ctx context.Context, _ string, data []byte, _ bool) error {
	_, err := l.send(ctx, bytes.NewReader(data))
	return err
}

func (l slowLink) GetObject(ctx context.Context, _ string, _ Range) (Download, error) {
	body, err := l.send(ctx, http.NoBody)
	return Download{Body: body}, err
}

func (l slowLink) send(ctx context.Context, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/", body)
	if err != nil {
		return nil, err
	}
	response, err := watchedTransport{l}.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (l slowLink) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != http.NoBody {
		if _, err := io.ReadAll(slowReader{request.Context(), request.Body, l.pause}); err != nil {
			return nil, err
		}
	}
	return &http.Response{Body: io.NopCloser(slowReader{request.Context(), strings.NewReader("object"), l.pause})}, nil
}

type slowReader struct {
	ctx    context.Context
	source io.Reader
	pause  time.Duration
}

func (r slowReader) Read(p []byte) (int, error) {
	select {
	case <-time.After(r.pause):
		return r.source.Read(p[:1])
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}

func TestOnlyAStallEndsATransfer(t *testing.T) {
	for pause, want := range map[time.Duration]error{stallTimeout / 3: nil, stallTimeout + time.Second: errStalled} {
		synctest.Test(t, func(t *testing.T) {
			store := New(slowLink{pause: pause}, Location{})
			if err := store.Put(t.Context(), "key", bytes.NewReader(make([]byte, 100)), 100); !errors.Is(err, want) {
				t.Errorf("upload at a byte in %s: got %v, want %v", pause, err, want)
			}

			body, err := store.Get(t.Context(), "key")
			if err != nil {
				t.Fatal(err)
			}
			defer body.Close()
			time.Sleep(time.Hour) // A slow reader is no stall, before its reads or between them.
			if _, err := io.ReadAll(slowReader{t.Context(), body, time.Hour}); !errors.Is(err, want) {
				t.Errorf("download at a byte in %s: got %v, want %v", pause, err, want)
			}
		})
	}
}
