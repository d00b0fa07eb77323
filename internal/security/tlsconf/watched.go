package tlsconf

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is many times a bundle of every public authority.
const maxFileBytes = 4 << 20

// watched is a store that is decoded again when its bytes or its password change.
// To read it costs far less than the handshake that asks, and sees every way of
// replacing a file, a swap of a linked directory among them.
type watched[T any] struct {
	key     string // The setting that names it.
	store   Store
	reloads bool
	decode  func(store []byte, password string) (T, error)
	log     *slog.Logger

	mu       sync.Mutex
	value    T      // The last that was sound.
	data     []byte // As last read, sound or not; nil after a failed read.
	password string
	reported string // The last failure, so that it is logged once.
}

func (w *watched[T]) current() T {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reloads {
		if err := w.refresh(); err != nil && err.Error() != w.reported {
			w.reported = err.Error()
			w.log.Error("cannot reload a store, so its last sound contents stay in service", "error", err)
		}
	}
	return w.value
}

func (w *watched[T]) refresh() error {
	if w.store.Path == "" {
		return nil
	}
	data, password, err := w.store.read()
	if err != nil {
		w.data = nil
		return fmt.Errorf("%s: %w", w.key, err)
	}
	if w.data != nil && bytes.Equal(data, w.data) && password == w.password {
		return nil
	}
	w.data, w.password = data, password
	value, err := w.decode(data, password)
	if err != nil {
		return fmt.Errorf("%s: %s: %w", w.key, w.store.Path, err)
	}
	w.value, w.reported = value, ""
	return nil
}

func (s Store) read() (data []byte, password string, err error) {
	if data, err = readStore(s.Path); err != nil || s.PasswordFile == "" {
		return data, s.Password, err
	}
	text, err := readFile(s.PasswordFile)
	if err != nil {
		return nil, "", fmt.Errorf("its passwordPath: %w", err)
	}
	password, _, err = transform.String(unicode.BOMOverride(transform.Nop), string(text))
	return data, strings.TrimRight(password, "\r\n"), err
}

// readStore takes a directory for a Kubernetes TLS Secret, which has its key and its
// certificates in two files. A pair torn by a renewal fails to decode, and is read again.
func readStore(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return readFile(path)
	}
	key, keyErr := readFile(filepath.Join(path, "tls.key"))
	certs, certsErr := readFile(filepath.Join(path, "tls.crt"))
	return slices.Concat(key, []byte("\n"), certs), cmp.Or(keyErr, certsErr)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path, and that this user may read it", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; check the path", path, maxFileBytes>>20)
	}
	return data, err
}
