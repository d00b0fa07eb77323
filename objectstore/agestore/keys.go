package agestore

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

// An age header does not say whose it is, so a flipped bit there would look like
// a wrong key. Ours therefore has one more stanza for each key, which age skips:
//
//	-> paddock-key-v1 <the first 20 characters of the public key>
const (
	nameStanza = "paddock-key-v1"
	nameLength = 20
)

// key is an [age.RecipientWithLabels] that adds the stanza with its name.
type key struct {
	secret age.Identity
	public interface {
		age.Recipient
		fmt.Stringer
	}
}

func (k key) name() string { return k.public.String()[:nameLength] }

func (k key) Wrap(fileKey []byte) ([]*age.Stanza, error) {
	stanzas, _, err := k.WrapWithLabels(fileKey)
	return stanzas, err
}

func (k key) WrapWithLabels(fileKey []byte) (stanzas []*age.Stanza, labels []string, err error) {
	if labelled, ok := k.public.(age.RecipientWithLabels); ok {
		stanzas, labels, err = labelled.WrapWithLabels(fileKey)
	} else {
		stanzas, err = k.public.Wrap(fileKey)
	}
	return append(stanzas, &age.Stanza{Type: nameStanza, Args: []string{k.name()}}), labels, err
}

// keyring is an [age.Identity] that tells why none of its keys fits.
type keyring []key

func (ring keyring) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	for _, k := range ring {
		if fileKey, err := k.secret.Unwrap(stanzas); !errors.Is(err, age.ErrIncorrectIdentity) {
			return fileKey, err
		}
	}
	var wanted []string
	for _, stanza := range stanzas {
		if stanza.Type == nameStanza {
			wanted = append(wanted, stanza.Args...)
		}
	}
	if slices.ContainsFunc(ring, func(k key) bool { return slices.Contains(wanted, k.name()) }) {
		return nil, errors.New("its header names a key that is here, and that key does not open it")
	}
	which := "its key"
	if len(wanted) > 0 {
		which = "the key whose public half starts with " + strings.Join(wanted, " or ")
	}
	return nil, fmt.Errorf("%w: add %s to bucket.age.keyFile or bucket.age.oldKeyFile", objectstore.ErrNoKey, which)
}

// readKeys passes over an empty path. Its errors quote nothing from the files.
func readKeys(paths ...string) (ring keyring, err error) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		text, err := vfs.ReadText(path)
		if err != nil {
			return nil, fmt.Errorf("%w: read the age key file: %w", objectstore.ErrNoKey, err)
		}
		keys, err := parseKeys(string(text))
		if err != nil {
			return nil, fmt.Errorf("%w: %s: %w; it must hold AGE-SECRET-KEY-… lines, as age-keygen writes them", objectstore.ErrNoKey, path, err)
		}
		ring = append(ring, keys...)
	}
	return ring, nil
}

func parseKeys(text string) (ring keyring, err error) {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if secret, err := age.ParseX25519Identity(line); err == nil {
			ring = append(ring, key{secret, secret.Recipient()})
		} else if secret, err := age.ParseHybridIdentity(line); err == nil {
			ring = append(ring, key{secret, secret.Recipient()})
		} else if strings.HasPrefix(line, "age1") {
			return nil, fmt.Errorf("line %d is a public key, which cannot restore", i+1)
		} else {
			return nil, fmt.Errorf("line %d is not a whole secret key", i+1)
		}
	}
	if len(ring) == 0 {
		return nil, errors.New("there is no key in it")
	}
	return ring, nil
}

// encrypt writes a header to ciphertext, and returns the writer of what follows.
func (s *Store) encrypt(ciphertext io.Writer) (io.WriteCloser, error) {
	ring, err := readKeys(s.config.KeyFile)
	if err != nil {
		return nil, err
	}
	var recipients []age.Recipient
	for _, k := range ring {
		recipients = append(recipients, k)
	}
	w, err := age.Encrypt(ciphertext, recipients...)
	if err != nil {
		return nil, fmt.Errorf("encrypt to the keys in %s: %w", s.config.KeyFile, err)
	}
	return w, nil
}
