package tlsconf

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"slices"
	"strings"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/paddock-zk/paddock/internal/testkit"
)

const password = "hunter2"

func mustStore[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func block(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func encryptedKey(own *testkit.Cert, kdf pkcs8.KDFOpts) []byte {
	return mustStore(pkcs8.MarshalPrivateKey(own.Key, []byte(password), &pkcs8.Opts{Cipher: pkcs8.AES128CBC, KDFOpts: kdf}))
}

func jksOf(t testing.TB, trusted *testkit.Cert, chain ...*testkit.Cert) []byte {
	store, entry := jks.New(), jks.PrivateKeyEntry{PrivateKey: mustStore(x509.MarshalPKCS8PrivateKey(chain[0].Key))}
	for _, c := range chain {
		entry.CertificateChain = append(entry.CertificateChain, jks.Certificate{Type: "X509", Content: c.Raw})
	}
	var out bytes.Buffer
	for _, err := range []error{
		store.SetPrivateKeyEntry("key", entry, []byte(password)),
		store.SetTrustedCertificateEntry("ca", jks.TrustedCertificateEntry{Certificate: jks.Certificate{Type: "X509", Content: trusted.Raw}}),
		store.Store(&out, []byte(password)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return out.Bytes()
}

func TestEveryFormGivesTheSameIdentity(t *testing.T) {
	issuer := testkit.NewCA(t, "root").Sign(&x509.Certificate{Subject: pkix.Name{CommonName: "issuer"}, IsCA: true, BasicConstraintsValid: true})
	own, other := issuer.Issue("own"), testkit.NewCA(t, "other")
	chain := slices.Concat(own.PEM(), issuer.PEM())
	scrypt := pkcs8.ScryptOpts{SaltSize: 8, CostParameter: 16384, BlockSize: 8, ParallelizationParameter: 1} // OpenSSL's defaults.
	clean := slices.Concat(own.KeyPEM(), chain)
	for name, store := range map[string][]byte{
		"PEM":                clean,
		"PEM in any order":   slices.Concat(issuer.PEM(), []byte("Bag Attributes\n"), own.PEM(), own.KeyPEM()),
		"PEM from Notepad":   []byte("\ufeff" + strings.ReplaceAll(string(clean), "\n", "\r\n")),
		"PEM in UTF-16":      mustStore(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)),
		"PEM run together":   slices.Concat(bytes.TrimSpace(own.KeyPEM()), chain),
		"PEM with an EC key": slices.Concat(block("EC PRIVATE KEY", mustStore(x509.MarshalECPrivateKey(own.Key))), chain),
		"PEM, encrypted":     slices.Concat(block("ENCRYPTED PRIVATE KEY", mustStore(pkcs8.MarshalPrivateKey(own.Key, []byte(password), nil))), chain),
		"PEM, with scrypt":   slices.Concat(block("ENCRYPTED PRIVATE KEY", encryptedKey(own, scrypt)), chain),
		"PKCS12":             mustStore(pkcs12.Modern2023.Encode(own.Key, own.Certificate, []*x509.Certificate{issuer.Certificate}, password)),
		"PKCS12, old, mixed": mustStore(pkcs12.LegacyDES.Encode(own.Key, other.Certificate, []*x509.Certificate{own.Certificate, issuer.Certificate}, password)),
		"JKS":                jksOf(t, other, own, issuer),
	} {
		got, err := decodeIdentities(store, password)
		if err != nil || len(got) != 1 || !own.Key.Equal(got[0].PrivateKey) ||
			!slices.EqualFunc(got[0].Certificate, [][]byte{own.Raw, issuer.Raw}, bytes.Equal) {
			t.Errorf("%s: got %d identities, or the wrong one: %v", name, len(got), err)
		}
	}
}

func TestEncryptedKeyOfNoWholeBlocksIsAnError(t *testing.T) {
	own := testkit.NewCA(t, "own")
	var key struct {
		Algorithm asn1.RawValue
		Encrypted []byte
	}
	mustStore(asn1.Unmarshal(mustStore(pkcs8.MarshalPrivateKey(own.Key, []byte(password), nil)), &key))
	key.Encrypted = key.Encrypted[1:]
	store := slices.Concat(block("ENCRYPTED PRIVATE KEY", mustStore(asn1.Marshal(key))), own.PEM())
	if _, err := decodeIdentities(store, password); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

func TestStoreThatWouldTakeTooLongToUnlockIsRefused(t *testing.T) {
	own := testkit.NewCA(t, "own")
	// Each count takes three bytes, so that a larger one fits in its place.
	const count, larger = 1 << 15, 1<<23 - 1
	raise := func(der []byte) []byte {
		return bytes.Replace(der, mustStore(asn1.Marshal(count)), mustStore(asn1.Marshal(larger)), 1)
	}
	inPEM := func(key []byte) []byte { return slices.Concat(block("ENCRYPTED PRIVATE KEY", key), own.PEM()) }
	for name, store := range map[string][]byte{
		"PBKDF2": inPEM(raise(encryptedKey(own, pkcs8.PBKDF2Opts{SaltSize: 8, IterationCount: count, HMACHash: crypto.SHA256}))),
		"scrypt": inPEM(raise(encryptedKey(own, pkcs8.ScryptOpts{SaltSize: 8, CostParameter: 2, BlockSize: count, ParallelizationParameter: 1}))),
		"PKCS12": raise(mustStore(pkcs12.Modern2023.WithIterations(count).Encode(own.Key, own.Certificate, nil, password))),
	} {
		if _, err := decodeIdentities(store, password); !errors.Is(err, errTooCostly) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAKeysOwnChainIsNotTrusted(t *testing.T) {
	issuer, ca := testkit.NewCA(t, "issuer"), testkit.NewCA(t, "ca")
	own := issuer.Issue("own")
	for name, store := range map[string][]byte{
		"PKCS12, alone":      mustStore(pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{ca.Certificate}, password)),
		"PKCS12, with a key": mustStore(pkcs12.Modern2023.Encode(own.Key, own.Certificate, []*x509.Certificate{issuer.Certificate, ca.Certificate}, password)),
		"JKS":                jksOf(t, ca, own, issuer),
	} {
		if got, err := decodeTrusted(store, password); err != nil || len(got) != 1 || !got[0].Equal(ca.Certificate) {
			t.Errorf("%s: got %d certificates, or the wrong one: %v", name, len(got), err)
		}
	}
}

func TestErrorsNameTheCauseAndNoSecret(t *testing.T) {
	ca := testkit.NewCA(t, "ca")
	own := ca.Issue("own")
	p12 := mustStore(pkcs12.Modern2023.Encode(own.Key, own.Certificate, nil, password))
	encrypted := slices.Concat(block("ENCRYPTED PRIVATE KEY", mustStore(pkcs8.MarshalPrivateKey(own.Key, []byte(password), nil))), own.PEM())
	keyLine := strings.Split(string(own.KeyPEM()), "\n")[1]
	for _, c := range []struct {
		store          []byte
		password, want string
	}{
		{nil, password, "not a PEM, PKCS12 or JKS store"},
		{own.PEM(), password, "no private key"},
		{slices.Concat(own.KeyPEM(), ca.PEM()), password, "no certificate for its private key"},
		{slices.Concat(own.KeyPEM(), own.PEM(), ca.PEM()[:100]), password, "block 3 is damaged"},
		{encrypted, "", "its key is encrypted"},
		{encrypted, password + "x", "check the password"},
		{p12, password + "x", "password is wrong"},
		{p12[:len(p12)/2], password, "write it again"},
		{mustStore(pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{ca.Certificate}, password)), password, "not the trust store"},
		{jksOf(t, ca, own), password + "x", "password is wrong"},
		{jksOf(t, ca, own)[:100], password, "file is damaged"},
	} {
		_, err := decodeIdentities(c.store, c.password)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), password) || strings.Contains(err.Error(), keyLine) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := decodeTrusted(p12, password); err == nil || !strings.Contains(err.Error(), "trusts no certificate") {
		t.Errorf("a key store as a trust store: got %v", err)
	}
}
