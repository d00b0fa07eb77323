//go:build torture && linux

package torture

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

// faultyBucket is MinIO, behind a proxy on the hub that fails some servers' requests.
type faultyBucket struct {
	store  *rig.MinIO
	name   string
	proxy  *httputil.ReverseProxy
	faults sync.Map // Its keys are the faults in force.
}

func newFaultyBucket(t *testing.T) *faultyBucket {
	b := &faultyBucket{store: rig.StartMinIO(t)}
	b.name = b.store.NewBucket(t)
	endpoint, err := url.Parse(b.store.Endpoint)
	if err != nil {
		t.Fatal(err)
	}
	b.proxy = httputil.NewSingleHostReverseProxy(endpoint)
	b.proxy.ErrorLog = log.New(io.Discard, "", 0) // Killed servers hang up.
	listener, err := net.Listen("tcp", net.JoinHostPort(hub, bucketPort))
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: b}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	t.Cleanup(func() { server.Close() })
	return b
}

func (b *faultyBucket) attach(s *rig.Server) {
	b.store.Attach(b.name, s)
	s.Settings["bucket.endpoint"] = "http://" + net.JoinHostPort(hub, bucketPort)
}

func (b *faultyBucket) take(step faultStep) {
	if step.Begins {
		b.faults.Store(step.fault, nil)
	} else {
		b.faults.Delete(step.fault)
	}
}

func (b *faultyBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, _, _ := net.SplitHostPort(r.RemoteAddr)
	for key := range b.faults.Range {
		switch f := key.(*fault); {
		case !slices.ContainsFunc(f.Targets, func(id int) bool { return host(id) == caller }):
		case f.Kind == faultBucketErrors:
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		default:
			b.proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
	}
	b.proxy.ServeHTTP(w, r)
}
