package subtree

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Credential is what a client gives addauth.
type Credential struct{ Scheme, Secret string }

// ReadCredentials parses texts, and each line of file unless that is "". No
// error repeats a secret.
func ReadCredentials(texts []string, file string) (all []Credential, err error) {
	for _, text := range texts {
		c, err := parseCredential(text)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	if file == "" {
		return all, nil
	}
	saved, err := readFile(file)
	return append(all, saved...), err
}

func readFile(path string) (all []Credential, err error) {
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
		c, err := parseCredential(line)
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

func parseCredential(text string) (Credential, error) {
	scheme, secret, _ := strings.Cut(text, ":")
	if scheme == "" || secret == "" || strings.Contains(scheme, " ") || scheme == "digest" && !strings.Contains(secret, ":") {
		return Credential{}, errCredential
	}
	return Credential{scheme, secret}, nil
}
