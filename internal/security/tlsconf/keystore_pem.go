package tlsconf

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func pemTrusted(store []byte, _ string) (storeContents, error) {
	certs, _, err := readPEM(store)
	return storeContents{trusted: certs}, err
}

func pemIdentity(store []byte, password string) (storeContents, error) {
	certs, block, err := readPEM(store)
	if err != nil {
		return storeContents{}, err
	}
	if block == nil {
		return storeContents{}, errors.New("it holds no private key; a PEM key store is the key and its certificates in one file")
	}
	key, err := parseKey(block, password)
	if err != nil {
		return storeContents{}, err
	}
	identity, _, err := chainOf(key, certs)
	return storeContents{identities: []tls.Certificate{identity}}, err
}

// readPEM returns a file's certificates, and its first private key.
func readPEM(store []byte) (certs []*x509.Certificate, key *pem.Block, err error) {
	const begin = "-----BEGIN"
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), store)
	if err != nil {
		return nil, nil, err
	}
	// Cutting the text up first shows a damaged block, which pem.Decode would pass over.
	parts := bytes.Split(text, []byte(begin))[1:]
	if len(parts) == 0 {
		return nil, nil, errors.New("it is not a PEM, PKCS12 or JKS store; check the path, or convert it with keytool -importkeystore")
	}
	for i, part := range parts {
		switch block, _ := pem.Decode(append([]byte(begin), part...)); {
		case block == nil:
			return nil, nil, fmt.Errorf("PEM block %d is damaged or cut short; copy the file again", i+1)
		case block.Type == "CERTIFICATE":
			cert, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, nil, fmt.Errorf("PEM block %d: %w; replace that certificate", i+1, err)
			}
			certs = append(certs, cert)
		case key == nil && strings.HasSuffix(block.Type, "PRIVATE KEY"):
			key = block
		}
	}
	return certs, key, nil
}

func parseKey(block *pem.Block, password string) (key any, err error) {
	switch block.Type {
	case "ENCRYPTED PRIVATE KEY":
		if password == "" {
			return nil, errors.New("its key is encrypted; set the store's password or passwordPath")
		}
		if rounds(block.Bytes) > maxRounds {
			return nil, errTooCostly
		}
		key, err = pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read its key (%w); check the password, or write the key again with openssl pkcs8 -topk8 -v2 aes256", err)
	}
	return key, nil
}
