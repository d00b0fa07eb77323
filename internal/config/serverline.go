package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/ensemble"
)

const (
	hostPattern   = `(\[[^\]]+\]|[^\s:;\[\]]+)`
	clientPattern = `(?:\s*;\s*(?:(?:` + hostPattern + `:)?(\d+))?)?$`
)

var (
	memberLine = regexp.MustCompile(`^` + hostPattern + `:(\d+):(\d+)(?::\s*(\w+))?` + clientPattern)
	// A standalone server has no use for the peer address.
	standaloneLine = regexp.MustCompile(`^[^;\s]+:\d+(?::[A-Za-z]+)?` + clientPattern)

	misspeltServerKey = regexp.MustCompile(`^servers?[._-]?(\d+)$`)

	errNotServerLine = errors.New("not a server line; write it like host:2888:3888;2181, " +
		"with any IPv6 address in brackets, and any TLS port in secureClientPort")
)

func isServerLine(name string) bool {
	return strings.HasPrefix(name, "server.") && !matches(harmless, name)
}

// parseID takes the ids that peers can tell apart on the wire, where a negative
// number is a protocol version and the largest is an observer without an id.
func parseID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 0 || id == math.MaxInt64 {
		return 0, errors.New("not a server id; use a whole number, best from 1 to 254")
	}
	return id, nil
}

// parseMember reads server.N=host:port:port[:role][;[host:]port].
func parseMember(name, value string) (m ensemble.Member, err error) {
	if m.ID, err = parseID(strings.TrimPrefix(name, "server.")); err != nil {
		return m, fmt.Errorf(`what follows "server." is %w`, err)
	}
	if err := checkPlain(value); err != nil {
		return m, err
	}
	if strings.Contains(value, "|") {
		return m, errors.New("several addresses for one server are not supported yet; keep one, the same on every member")
	}
	match := memberLine.FindStringSubmatch(value)
	if match == nil {
		return m, errNotServerLine
	}
	host, quorumPort, electionPort, role, clientHost, clientPort := match[1], match[2], match[3], match[4], match[5], match[6]

	port := decimal(1, 65535)
	err = cmp.Or(
		inPart("host", address(&m.Host)(host)),
		inPart("quorum port", number(&m.QuorumPort, 1, port)(quorumPort)),
		inPart("election port", number(&m.ElectionPort, 1, port)(electionPort)),
		inPart("role", either(&m.Observer, "observer", "participant")(cmp.Or(role, "participant"))))
	if err == nil && clientPort != "" {
		err = cmp.Or(
			inPart("client address", address(&m.ClientHost)(cmp.Or(clientHost, "0.0.0.0"))),
			inPart("client port", number(&m.ClientPort, 1, port)(clientPort)))
	}
	if err == nil && m.QuorumPort == m.ElectionPort {
		err = errors.New("the quorum and election ports are the same; make them differ, as in host:2888:3888")
	}
	return m, err
}

func inPart(part string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", part, err)
}

// foldServerLine reads a standalone server's line as clientPort and clientPortAddress.
func (p *parser) foldServerLine(name string) {
	value := p.entries[name].Value
	match := standaloneLine.FindStringSubmatch(value)
	if match == nil {
		p.reject(name, cmp.Or(checkPlain(value), errNotServerLine))
		return
	}
	p.fold(name, "clientPortAddress", match[1])
	p.fold(name, "clientPort", match[2])
}

// fold gives key the value that a server line holds for it. Within one source
// the two must agree, as in Apache; between sources the later wins.
func (p *parser) fold(lineName, key, value string) {
	line := p.entries[lineName]
	other, given := p.entries[key]
	switch {
	case value == "":
	case given && other.Source == line.Source:
		if strings.Trim(other.Value, "[]") != strings.Trim(value, "[]") {
			p.reject(lineName, fmt.Errorf("disagrees with %s=%.200q; make them equal or remove one", key, other.Value))
		}
	case !given || other.rank < line.rank:
		p.entries[key] = entry{Setting{key, value, line.Source + ": " + line.Key}, line.rank}
	}
}
