package tlsconf

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
)

// This file decodes the key and trust stores that Java programs use: PEM,
// PKCS12 and JKS. A store's first bytes say which it is, as keytool writes PKCS12
// under any file name, and Java reads either binary kind as the other.
//
// No error holds a password, or any of a key.

// storeContents is what a store holds.
type storeContents struct {
	identities []tls.Certificate
	trusted    []*x509.Certificate
}

var errPassword = errors.New("the password is wrong, or the file is damaged; check the store's password or passwordPath")

// decodeIdentities returns a store's private keys, each with its chain of certificates.
func decodeIdentities(store []byte, password string) ([]tls.Certificate, error) {
	c, err := decodeStore(store, password, pemIdentity)
	if err == nil && len(c.identities) == 0 {
		err = errors.New("it holds no private key; check that it is the key store, and not the trust store")
	}
	return c.identities, err
}

// decodeTrusted returns the certificates that a store trusts.
func decodeTrusted(store []byte, password string) ([]*x509.Certificate, error) {
	c, err := decodeStore(store, password, pemTrusted)
	if err == nil && len(c.trusted) == 0 {
		err = errors.New("it trusts no certificate; give a store that holds the CA's, and no private key")
	}
	return c.trusted, err
}

func decodeStore(store []byte, password string, decodePEM func([]byte, string) (storeContents, error)) (_ storeContents, err error) {
	// The libraries hand a store's IV and ciphertext unchecked to ciphers that panic at a wrong length.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged (%v); copy the file again", cause)
		}
	}()
	switch {
	case bytes.HasPrefix(store, []byte("\xfe\xed\xfe\xed")):
		return decodeJKS(store, password)
	case len(store) > 1 && store[0] == 0x30 && store[1] >= 0x80: // A long ASN.1 sequence.
		return decodePKCS12(store, password)
	}
	return decodePEM(store, password)
}

// chainOf finds a key's chain among certificates in any order, and returns the rest too.
func chainOf(key any, certs []*x509.Certificate) (identity tls.Certificate, rest []*x509.Certificate, err error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return identity, nil, errors.New("its key cannot sign; use an RSA, ECDSA or Ed25519 key")
	}
	public := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	next := slices.IndexFunc(certs, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if next < 0 {
		return identity, nil, errors.New("it holds no certificate for its private key; put the two that belong together in one file")
	}
	identity, rest = tls.Certificate{PrivateKey: key, Leaf: certs[next]}, slices.Clone(certs)
	for next >= 0 {
		cert := rest[next]
		identity.Certificate, rest = append(identity.Certificate, cert.Raw), slices.Delete(rest, next, next+1)
		next = slices.IndexFunc(rest, func(issuer *x509.Certificate) bool {
			return bytes.Equal(issuer.RawSubject, cert.RawIssuer) && !bytes.Equal(cert.RawSubject, cert.RawIssuer)
		})
	}
	return identity, rest, nil
}
