package shell

import (
	"bytes"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func (s *Shell) open(name string) (io.ReadCloser, error) {
	switch {
	case name != "-":
		return os.Open(name)
	case s.In == nil:
		return nil, failf(statusUsage, "standard input holds the commands; name a file")
	}
	return io.NopCloser(s.In), nil
}

func (s *Shell) readFile(name string) ([]byte, error) {
	file, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func (s *Shell) readText(name string) ([]byte, error) {
	saved, err := s.readFile(name)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(asText(bytes.NewReader(saved)))
}

func asText(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }
