package snapshot

import (
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/gzip"
)

// Compression is a value of Apache's snapshot.compression.method.
type Compression string

// The compression methods.
const (
	Plain  Compression = ""
	Gzip   Compression = "gz"
	Snappy Compression = "snappy"
)

// Compression returns how f is compressed, which only its name says.
func (f File) Compression() Compression {
	for _, c := range [...]Compression{Gzip, Snappy} {
		if path.Ext(f.Name) == c.suffix() {
			return c
		}
	}
	return Plain
}

func (c Compression) suffix() string {
	if c == Plain {
		return ""
	}
	return "." + string(c)
}

// NewReader returns the uncompressed bytes of r.
func (c Compression) NewReader(r io.Reader) (io.Reader, error) {
	switch c {
	case Plain:
		return r, nil
	case Gzip:
		return gzip.NewReader(r)
	case Snappy:
		return newXerialReader(r)
	}
	return nil, c.unknown()
}

func (c Compression) writer(w io.Writer) (io.WriteCloser, error) {
	switch c {
	case Plain:
		return unclosed{w}, nil
	case Gzip:
		return gzip.NewWriter(w), nil
	case Snappy:
		_, err := io.WriteString(w, xerialHeader)
		return unclosed{&xerialWriter{w: w}}, err
	}
	return nil, c.unknown()
}

func (c Compression) unknown() error { return fmt.Errorf("unknown snapshot compression %q", c) }

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
