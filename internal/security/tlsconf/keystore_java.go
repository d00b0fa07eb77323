package tlsconf

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

func decodePKCS12(store []byte, password string) (storeContents, error) {
	if rounds(store) > maxRounds {
		return storeContents{}, errTooCostly
	}
	trusted, trustErr := pkcs12.DecodeTrustStore(store, password)
	if trustErr == nil {
		return storeContents{trusted: trusted}, nil
	}
	if errors.Is(trustErr, pkcs12.ErrIncorrectPassword) {
		return storeContents{}, errPassword
	}
	key, first, others, err := pkcs12.DecodeChain(store, password)
	if err != nil {
		return storeContents{}, fmt.Errorf("it is neither a PKCS12 store of one key (%w) nor one of trusted certificates (%w); "+
			"write it again with keytool, or use PEM", err, trustErr)
	}
	// As in Java, the key's own chain is not trusted for being there.
	identity, trusted, err := chainOf(key, append(others, first))
	if err != nil {
		return storeContents{}, err
	}
	return storeContents{[]tls.Certificate{identity}, trusted}, nil
}

func decodeJKS(data []byte, password string) (c storeContents, err error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return c, fmt.Errorf("%w (JKS: %w)", errPassword, err)
	}
	for _, alias := range store.Aliases() {
		if store.IsPrivateKeyEntry(alias) {
			err = c.addJKSKey(store, alias, password)
		} else {
			err = c.addJKSTrusted(store, alias)
		}
		if err != nil {
			return storeContents{}, fmt.Errorf("entry %q: %w", alias, err)
		}
	}
	return c, nil
}

func (c *storeContents) addJKSKey(store jks.KeyStore, alias, password string) error {
	entry, err := store.GetPrivateKeyEntry(alias, []byte(password))
	if err != nil {
		return fmt.Errorf("%w; give the key the store's password, with keytool -keypasswd", err)
	}
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return fmt.Errorf("%w; use an RSA, ECDSA or Ed25519 key", err)
	}
	chain := make([]*x509.Certificate, len(entry.CertificateChain))
	for i, cert := range entry.CertificateChain {
		if chain[i], err = x509.ParseCertificate(cert.Content); err != nil {
			return err
		}
	}
	identity, _, err := chainOf(key, chain)
	c.identities = append(c.identities, identity)
	return err
}

func (c *storeContents) addJKSTrusted(store jks.KeyStore, alias string) error {
	entry, err := store.GetTrustedCertificateEntry(alias)
	if err != nil {
		return err
	}
	cert, err := x509.ParseCertificate(entry.Certificate.Content)
	c.trusted = append(c.trusted, cert)
	return err
}
