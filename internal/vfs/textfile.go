package vfs

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// This file reads the small files of keys and certificates that an operator saves.

const maxTextSize = 4 << 20

// ReadText returns a file as UTF-8, whatever byte-order mark it starts with.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxTextSize+1))
	if len(text) > maxTextSize {
		return nil, fmt.Errorf("%s is over %d MiB; check the path", path, maxTextSize>>20)
	}
	return text, err
}
