package shell

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// exportReader reads an export's JSON, and holds one znode of it at a time.
type exportReader struct {
	format, root string
	version      int

	text      lineCounter
	decoder   *json.Decoder
	hasZnodes bool
	// mistake is the first that lets the reading go on. A wrong format or version would explain it.
	mistake error
}

// readExport passes each znode to add, and returns the root. Its fields may come in any order.
func readExport(text io.Reader, add func(*exported) error) (root string, _ error) {
	// The decoder would put U+FFFD in place of bad bytes, and say nothing.
	r := &exportReader{text: lineCounter{Reader: transform.NewReader(text, encoding.UTF8Validator)}}
	r.decoder = json.NewDecoder(&r.text)
	r.decoder.DisallowUnknownFields() // A misspelt one would lose data or an ACL.
	err := r.readObject(add)
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return "", fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", r.text.lineAt(r.text.end()))
	case r.format == exportFormat && r.version > exportVersion:
		return "", fmt.Errorf("its version is %d, which needs a later Paddock", r.version)
	case err != nil:
		return "", err
	case r.format != exportFormat || r.version < 1:
		return "", errors.New("it is not what export writes: it lacks the format and version")
	}
	return r.root, r.mistake
}

func (r *exportReader) readObject(add func(*exported) error) error {
	if _, err := r.open('{', "the file"); err != nil {
		return err
	}
	for r.decoder.More() {
		key, err := r.token()
		if err != nil {
			return err
		}
		switch name, _ := key.(string); strings.ToLower(name) {
		case "format":
			err = r.decode(&r.format, name)
		case "version":
			err = r.decode(&r.version, name)
		case "root":
			err = r.decode(&r.root, name)
		case "znodes":
			err = r.readZnodes(add)
		default:
			r.mistake = cmp.Or(r.mistake, r.malformed(r.decoder.InputOffset(), fmt.Errorf("unknown field %q", name)))
			err = r.decode(new(json.RawMessage), name)
		}
		if err != nil {
			return err
		}
	}
	if _, err := r.token(); err != nil {
		return err
	}
	switch _, err := r.decoder.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case r.text.err != nil:
		return r.text.err
	}
	return r.malformed(r.decoder.InputOffset(), errors.New("there is more after its end"))
}

func (r *exportReader) readZnodes(add func(*exported) error) error {
	if r.hasZnodes {
		return r.malformed(r.decoder.InputOffset(), errors.New("znodes comes twice"))
	}
	r.hasZnodes = true
	if isOpen, err := r.open('[', "znodes"); !isOpen {
		return err
	}
	for r.decoder.More() {
		var znode exported
		if err := r.decode(&znode, "znodes"); err != nil {
			return err
		}
		if err := add(&znode); err != nil {
			return err
		}
	}
	_, err := r.token()
	return err
}

// open reads the start of an object or a list. In place of a list, null will do.
func (r *exportReader) open(want json.Delim, field string) (isOpen bool, _ error) {
	token, err := r.token()
	if err != nil || token == want || token == nil && want == '[' {
		return token == want, err
	}
	return false, r.malformed(r.decoder.InputOffset(), fmt.Errorf("%s must begin with %s", field, want))
}

func (r *exportReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	return token, r.malformed(r.decoder.InputOffset(), err)
}

func (r *exportReader) decode(into any, field string) error {
	offset := r.decoder.InputOffset()
	r.text.forget(offset)
	err := r.decoder.Decode(into)
	if err == nil {
		return nil
	}
	// The decoder's offsets leave out what it has read as tokens, so the value is judged again alone.
	value := bytes.TrimLeft(r.text.kept, ",: \t\r\n")
	again := json.NewDecoder(bytes.NewReader(value)).Decode(into)
	offset = r.text.end() - int64(len(value))
	if syntax, ok := errors.AsType[*json.SyntaxError](again); ok {
		offset += syntax.Offset - 1
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](again); ok {
		offset += mistyped.Offset - 1
		err = fmt.Errorf("%s cannot be this %s", strings.TrimSuffix(field+"."+mistyped.Field, "."), mistyped.Value) // Its own text names Go's types.
	}
	return r.malformed(offset, err)
}

func (r *exportReader) malformed(offset int64, err error) error {
	switch {
	case err == nil || r.text.err != nil && errors.Is(err, r.text.err):
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		offset, err = r.text.end()-1, errors.New("unexpected end of JSON input")
	}
	return fmt.Errorf("it is not what export writes: line %d: %w", r.text.lineAt(offset), err)
}

// lineCounter keeps the latest of what is read through it, to find a mistake's line.
type lineCounter struct {
	io.Reader
	err   error // Of a read, unless that met the end.
	kept  []byte
	start int64 // The offset of kept.
	lines int   // Before kept.
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.kept = append(c.kept, p[:n]...); err != nil && !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}

func (c *lineCounter) end() int64 { return c.start + int64(len(c.kept)) }

func (c *lineCounter) lineAt(offset int64) int {
	return 1 + c.lines + bytes.Count(c.kept[:max(offset-c.start, 0)], []byte("\n"))
}

func (c *lineCounter) forget(before int64) {
	c.lines, c.kept, c.start = c.lineAt(before)-1, c.kept[before-c.start:], before
}
