package client

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock-zk/paddock/internal/security/sasl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Credential is what a client gives addauth.
type Credential struct{ Scheme, Secret string }

// Request returns the one that proves c.
func (c Credential) Request() proto.Request {
	return proto.Request{Op: proto.OpAuth, Path: c.Scheme, Data: []byte(c.Secret)}
}

// ReadCredentials parses texts, and each line of file unless that is "". No
// error repeats a secret.
func ReadCredentials(texts []string, file string) (all []Credential, err error) {
	for _, text := range texts {
		c, err := ParseCredential(text)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	if file == "" {
		return all, nil
	}
	saved, err := readCredentialsFile(file)
	return append(all, saved...), err
}

func readCredentialsFile(path string) (all []Credential, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	for number := 1; lines.Scan(); number++ {
		line := strings.TrimSpace(lines.Text())
		if line == "" || line[0] == '#' {
			continue
		}
		c, err := ParseCredential(line)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
		all = append(all, c)
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if all == nil {
		return nil, fmt.Errorf("%s is empty: %w", path, errCredential)
	}
	return all, nil
}

var errCredential = errors.New("write a credential as digest:user:password")

// ParseCredential reads scheme:secret.
func ParseCredential(text string) (Credential, error) {
	scheme, secret, _ := strings.Cut(text, ":")
	if scheme == "" || secret == "" || strings.Contains(scheme, " ") || scheme == "digest" && !strings.Contains(secret, ":") {
		return Credential{}, errCredential
	}
	return Credential{scheme, secret}, nil
}

// LogIn runs a SASL exchange, and returns the code of the server's last reply.
func (c *Conn) LogIn(exchange sasl.Exchange) (proto.Code, error) {
	var reply Reply
	for {
		token, done, err := exchange.Step(reply.Data)
		if err != nil || done && token == nil {
			return reply.Code, err
		}
		if reply, err = c.Do(proto.Request{Op: proto.OpSASL, Data: token}); err != nil || done || reply.Code != proto.OK {
			return reply.Code, err
		}
	}
}
