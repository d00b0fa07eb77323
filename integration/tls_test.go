//go:build interop

package integration

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/testkit"
)

const storePassword = "hunter2"

// startTLSChecks returns a way to put questions to one JVM.
func startTLSChecks(t *testing.T) (ask func(words ...string) string) {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command(rig.Tool(t, "java"), "-cp", rig.Classpath(t, "zookeeper", "slf4j-simple", "netty-codec", "netty-resolver"),
		filepath.Join("testdata", "clients", "TlsChecks.java"), dir)
	questions, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	java, asked := rig.Start(t, cmd), 0
	return func(words ...string) string {
		t.Helper()
		if _, err := io.WriteString(questions, strings.Join(words, "\t")+"\n"); err != nil {
			t.Fatal(err)
		}
		var answer []byte
		java.Await("an answer to "+words[0], func() (err error) {
			answer, err = os.ReadFile(filepath.Join(dir, fmt.Sprint("answer", asked)))
			return err
		})
		asked++
		return string(answer)
	}
}

func TestJavaAndTLS(t *testing.T) {
	ask := startTLSChecks(t)
	connectWithEachStoreType(t, ask)
	printNamesAsJava(t, ask)
	acceptNamesAsJava(t, ask)
}

func connectWithEachStoreType(t *testing.T, ask func(...string) string) {
	ca := testkit.NewCA(t, "ca")
	ann := ca.Sign(&x509.Certificate{Subject: pkix.Name{CommonName: "Zoë", Organization: []string{"Acme, Inc."}, SerialNumber: "7"}})
	want := "500000 bytes for " + ask("format", hex.EncodeToString(ann.RawSubject))
	for _, kind := range []string{"PEM", "PKCS12", "JKS"} {
		stores := []string{ca.Issue("server", "127.0.0.1").KeyStore(), ann.KeyStore(), ca.TrustStore()}
		for i, pem := range stores {
			if kind != "PEM" {
				stores[i] = ask("convert", pem, kind)
			}
		}
		port := strconv.Itoa(testkit.ReservePort(t))
		server := rig.NewPaddock(t, rig.Settings{
			"secureClientPortAddress": "127.0.0.1", "secureClientPort": port, "client.portUnification": "true",
			"ssl.keyStore.location": stores[0], "ssl.keyStore.password": storePassword, "ssl.keyStore.type": kind,
			"ssl.trustStore.location": stores[2], "ssl.trustStore.password": storePassword,
		}).Start()
		for protocol, addr := range map[string]string{"TLSv1.3": "127.0.0.1:" + port, "TLSv1.2": server.Addr} {
			if got := ask("connect", addr, protocol, stores[1], stores[2]); got != want {
				t.Errorf("%s, %s: got %q, want %q", kind, protocol, got, want)
			}
		}
		if server.Stop(); strings.Contains(server.Output(), storePassword) {
			t.Errorf("%s: the password is in the log", kind)
		}
	}
}

func printNamesAsJava(t *testing.T, ask func(...string) string) {
	attribute := func(tag int, value string, oid ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: oid, Value: asn1.RawValue{Tag: tag, Bytes: []byte(value)}}
	}
	var types, values, encodings pkix.RDNSequence
	for last := range 48 {
		types = append(types, pkix.RelativeDistinguishedNameSET{attribute(asn1.TagPrintableString, "x", 2, 5, 4, last)})
	}
	types = append(types, pkix.RelativeDistinguishedNameSET{
		attribute(asn1.TagIA5String, "org", 0, 9, 2342, 19200300, 100, 1, 25),
		attribute(asn1.TagUTF8String, "ann", 0, 9, 2342, 19200300, 100, 1, 1),
		attribute(asn1.TagIA5String, "ann@example.org", 1, 2, 840, 113549, 1, 9, 1),
	})
	for _, value := range []string{"", "  ", "  a  b  ", "#a#", `,=+<>;"\`, "\ra\r\n\t\x00\r", "*.日本 😀", "/a'(b)"} {
		values = append(values, pkix.RelativeDistinguishedNameSET{attribute(asn1.TagUTF8String, value, 2, 5, 4, 3)})
	}
	for tag, value := range map[int]string{asn1.TagT61String: "a_b", asn1.TagNumericString: "12", asn1.TagGeneralString: "g", asn1.TagOctetString: "o"} {
		encodings = append(encodings, pkix.RelativeDistinguishedNameSET{attribute(tag, value, 2, 5, 4, 10)})
	}
	bmp := pkix.RDNSequence{{attribute(asn1.TagBMPString, "\x00a\x00\xeb", 2, 5, 4, 3)}}
	latin := pkix.RDNSequence{{attribute(asn1.TagT61String, "Zo\xeb", 2, 5, 4, 3)}}
	for _, name := range []pkix.RDNSequence{{}, types, values, encodings, bmp, latin} {
		der, err := asn1.Marshal(name)
		if err != nil {
			t.Fatal(err)
		}
		got, err := tlsconf.FormatDN(der)
		if want := ask("format", hex.EncodeToString(der)); got != want || err != nil {
			t.Errorf("got %q, %v; Java prints %q", got, err, want)
		}
	}
}

func acceptNamesAsJava(t *testing.T, ask func(...string) string) {
	for _, name := range []string{
		"", " ", "ann", "CN=", "=a", "cn = a , ou=b;o=c+l=d", "CN=a,", "CN=a,,O=b", "CN=a=b", "CN=a#", "CN=#", "CN=#0c0161", "CN=a<b",
		`CN="a,b"`, `CN="a`, `CN="a"b`, `CN=a"b`, `CN=a\,b`, `CN=a\`, `CN=a\q`, `CN=\c3\ab`, "E=a@b", "EMAILADDRESS=a@b", "GN=a",
		"OID.1.2.3=a", "1.2.3=#0c0161", "1=a", "/CN=a/O=b", "CN=*.日本",
	} {
		if got, want := strconv.FormatBool(tlsconf.IsValidDN(name)), ask("parses", name); got != want {
			t.Errorf("%q is valid: %s, but in Java: %s", name, got, want)
		}
	}
}
