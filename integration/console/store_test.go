package console

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

// store is a bucket in MinIO, behind a proxy that injects faults.
type store struct {
	settings []string
	fault    atomic.Pointer[storeFault]
}

// storeFault reports whether it has dealt with the request.
type storeFault func(http.ResponseWriter, *http.Request) bool

func startStore(t *testing.T) *store {
	s, minio := new(store), rig.StartMinIO(t)
	s.inject(nil)
	target, err := url.Parse(minio.Endpoint)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // Paddock gives up some requests.
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := *s.fault.Load(); fault == nil || !fault(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	s.settings = []string{"-Dbucket.url=s3://" + minio.NewBucket(t), "-Dbucket.endpoint=" + front.URL, "-Dbucket.region=us-east-1"}
	return s
}

func (s *store) inject(fault storeFault) { s.fault.Store(&fault) }
