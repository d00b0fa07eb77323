package console

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// proxyTo returns the console's address behind a proxy, below a path of that proxy's own.
func proxyTo(t *testing.T, console string, via *tls.Config, saysSo bool) string {
	target, err := url.Parse(strings.TrimSuffix(console, "/console/"))
	check(t, err)
	proxy := &httputil.ReverseProxy{
		Transport:    &http.Transport{TLSClientConfig: via, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.SetURL(target); saysSo {
				r.SetXForwarded()
			}
		},
	}
	front := httptest.NewServer(http.StripPrefix("/zk", proxy))
	t.Cleanup(front.Close)
	return front.URL + "/zk/console/"
}

func TestARequiredLoginAndAReverseProxy(t *testing.T) {
	t.Parallel()
	console, _ := startServer(t, superuser, "-Denforce.auth.enabled=true", "-Denforce.auth.schemes=digest",
		"-Dbucket.url=file://"+t.TempDir(), "-Dbucket.shipInterval=20ms")
	b := openTab(t, console)
	b.expectFailedCalls(`(server|ensemble)\?`)
	b.await(`main`, `^You could not connect as a client .* authenticate by digest`)
	b.signIn("ann", "pw")
	b.await(`main`, `^Znodes \d`)

	b.open(proxyTo(t, console, nil, true) + "#/znodes?at=0s+ago")
	b.await(`main`, `^You could not connect as a client`) // The client port is on loopback, and this viewer has no address.
	b.signIn("root", "pw")
	b.await(`main`, `^You are looking at the past .* zookeeper`)
}

func TestTLSAndAViewerWithACertificate(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "all")
	own := ca.Issue("zk", "127.0.0.1")
	settings := []string{"-Dadmin.forceHttps=true", "-Dssl.quorum.keyStore.location=" + own.KeyStore(), "-Dssl.quorum.trustStore.location=" + ca.TrustStore()}
	console, _ := startServer(t, settings...)
	b := openTab(t, console, trusting(own.Certificate))
	b.expectFailedCalls(`(znode|bucket)`)
	b.await(`main`, `^Znodes \d`)

	// Headless Chromium cannot pick a certificate, so a tunnel shows it.
	console, addr := startServer(t, append(settings, "-Dadmin.needClientAuth=true", "-DsecureClientPortAddress=127.0.0.1",
		fmt.Sprint("-DsecureClientPort=", testkit.ReservePort(t)),
		"-Dssl.keyStore.location="+own.KeyStore(), "-Dssl.trustStore.location="+ca.TrustStore())...)
	_, err := connect(t, addr).Create("/anns", []byte("for ann alone"), 0, []zk.ACL{{Perms: zk.PermRead, Scheme: "x509", ID: "CN=ann"}})
	check(t, err)
	for name, want := range map[string]string{"ann": `for ann alone`, "bob": `You may not read this znode`} {
		b.open(proxyTo(t, console, ca.ClientConfig(ca.Issue(name)), false) + "#/znodes?path=/anns")
		b.await(`main`, want)
	}
}

func trusting(certificate *x509.Certificate) chromedp.ExecAllocatorOption {
	key := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:]))
}
