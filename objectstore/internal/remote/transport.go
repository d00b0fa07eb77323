package remote

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/vfs"
)

// CredentialsTimeout bounds each request to a service that hands out credentials.
const CredentialsTimeout = 10 * time.Second

// idleConnections is enough for all the objects and ranges that a restore has in flight.
const idleConnections = 64

// throttlePause holds back a 429. The SDKs would use up their attempts within the
// second for which Google's and Cloudflare's stores refuse another write to a key.
const throttlePause = time.Second

// ReadAuthorities returns the certificates in a PEM file, or nil if file is empty.
func ReadAuthorities(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	bundle, err := vfs.ReadText(file)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("the CA file %s holds no certificate; it must be PEM, with a BEGIN CERTIFICATE line", file)
	}
	return roots, nil
}

// Transport returns the transport that an [API] must use. It trusts roots, or
// the system's authorities if that is nil.
func Transport(roots *x509.CertPool) http.RoundTripper {
	// HTTP/1.1 only: there, giving up on a request also drops its dead connection.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	proxyFor := httpproxy.FromEnvironment().ProxyFunc()
	return watchedTransport{&http.Transport{
		Protocols:             &protocols,
		Proxy:                 func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		TLSClientConfig:       &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:   stallTimeout + time.Second, // A handshake outlives its request.
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   idleConnections,
		DisableCompression:    true,
	}}
}

type watchedTransport struct{ base http.RoundTripper }

func (t watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	dog, ok := request.Context().Value(watchdogKey{}).(*watchdog)
	if !ok {
		return t.base.RoundTrip(request)
	}
	if request.Body != nil && request.Body != http.NoBody {
		request = request.Clone(request.Context())
		request.Body = feedingBody{request.Body, dog}
	}
	response, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	dog.feed()
	if response.StatusCode == http.StatusTooManyRequests {
		_ = base.Sleep(request.Context(), throttlePause) // The SDK sees for itself if it was cancelled.
	}
	response.Body = feedingBody{response.Body, dog}
	return response, nil
}
