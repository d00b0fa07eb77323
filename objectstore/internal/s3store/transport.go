package s3store

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// CredentialsTimeout bounds each request to a service that hands out credentials.
const CredentialsTimeout = 10 * time.Second

const sseHeader = "X-Amz-Server-Side-Encryption"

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
	return watchedTransport{&http.Transport{
		Protocols:             &protocols,
		Proxy:                 http.ProxyFromEnvironment,
		TLSClientConfig:       &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:   stallTimeout + time.Second, // A handshake outlives its request.
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   deleteWorkers,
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
	response.Body = feedingBody{response.Body, dog}
	if response.StatusCode == http.StatusOK && ignoresEncryption(request, response) {
		response.Body.Close()
		return nil, errNotEncrypted
	}
	if response.StatusCode == http.StatusOK && request.URL.Query().Has("list-type") {
		return checkListing(response)
	}
	return response, nil
}

// ignoresEncryption catches a store that passes over a header it does not know.
// Only a single PUT tells: MinIO confirms nothing when an upload in parts begins.
func ignoresEncryption(request *http.Request, response *http.Response) bool {
	asked := request.Header.Get(sseHeader)
	return request.Method == http.MethodPut && asked != "" && response.Header.Get(sseHeader) != asked
}

// checkListing refuses a page that is not a whole listing, such as a web
// server's greeting: the SDKs would read that as an empty bucket.
func checkListing(response *http.Response) (*http.Response, error) {
	const maxPage = 16 << 20 // Far above 1,000 keys of 1 KiB.
	defer response.Body.Close()
	page, err := io.ReadAll(io.LimitReader(response.Body, maxPage))
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(page, []byte("</ListBucketResult>")) {
		return nil, errNotS3
	}
	response.Body = io.NopCloser(bytes.NewReader(page))
	return response, nil
}
