package config

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// Setting is one key and value as the user gave them.
type Setting struct {
	Key    string
	Value  string
	Source string // Names the origin in messages.
}

// readProperties reads a Java properties file such as zoo.cfg.
func readProperties(path string) ([]Setting, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; give the path of a readable zoo.cfg", err)
	}
	defer file.Close()
	return parseProperties(file, path)
}

func parseProperties(file io.Reader, path string) ([]Setting, error) {
	text, err := readText(file, maxFileBytes+1)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; give the path of a readable zoo.cfg", err)
	case len(text) > maxFileBytes:
		return nil, fmt.Errorf("%s: larger than 1 MiB; check that it is the configuration file", path)
	case bytes.Contains(text, []byte{0}):
		return nil, fmt.Errorf("%s: holds NUL bytes; save it as UTF-8 text", path)
	}

	// The library would end a continued line between CR and LF.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; write each line as key=value, and double any backslash", path, err)
	}
	var settings []Setting
	for _, key := range loaded.Keys() {
		value, _ := loaded.Get(key)
		settings = append(settings, Setting{key, value, path})
	}
	return settings, nil
}

// readText returns up to limit bytes of UTF-8, whatever byte-order mark r starts with.
func readText(r io.Reader, limit int64) ([]byte, error) {
	decoder := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	return io.ReadAll(io.LimitReader(transform.NewReader(r, decoder), limit))
}

// fromFlags reads the "key=value" arguments of -D flags.
func fromFlags(source string, definitions []string) ([]Setting, error) {
	var settings []Setting
	for _, definition := range definitions {
		key, value, found := strings.Cut(definition, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("%s: %q lacks a key or a value; write -Dkey=value", source, definition)
		}
		settings = append(settings, Setting{key, value, source})
	}
	return settings, nil
}

// FromMap returns a map's settings, sorted by key.
func FromMap(source string, m map[string]string) []Setting {
	var settings []Setting
	for _, key := range slices.Sorted(maps.Keys(m)) {
		settings = append(settings, Setting{key, m[key], source})
	}
	return settings
}
