package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	hostPattern   = `(\[[^\]]+\]|[^\s:;\[\]]+)`
	clientPattern = `(?:\s*;\s*(?:(?:` + hostPattern + `:)?(\d+))?)?$`
)

var (
	memberLine  = regexp.MustCompile(`^([^;]+?)` + clientPattern)
	peerAddress = regexp.MustCompile(`^` + hostPattern + `:(\d+):(\d+)(?::\s*(\w+))?$`)
	// A standalone server has no use for the peer address.
	standaloneLine = regexp.MustCompile(`^[^;\s]+:\d+(?::[A-Za-z]+)?` + clientPattern)

	misspeltServerKey = regexp.MustCompile(`^servers?[._-]?(\d+)$`)

	errNotServerLine = errors.New("not a server line; write it like host:2888:3888;2181, " +
		"with any IPv6 address in brackets, and any TLS port in secureClientPort")
)

func isServerLine(name string) bool {
	return strings.HasPrefix(name, "server.") && !isInert(name)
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

// parseMember reads server.N=host:port:port[:role][|host:port:port[:role]]...[;[host:]port].
func parseMember(name, value string) (m ensemble.Member, err error) {
	if m.ID, err = parseID(strings.TrimPrefix(name, "server.")); err != nil {
		return m, fmt.Errorf(`what follows "server." is %w`, err)
	}
	if err := checkPlain(value); err != nil {
		return m, err
	}
	match := memberLine.FindStringSubmatch(value)
	if match == nil {
		return m, errNotServerLine
	}
	peers, clientHost, clientPort := match[1], match[2], match[3]
	if err := readAddresses(&m, peers); err != nil || clientPort == "" {
		return m, err
	}
	err = cmp.Or(
		inPart("client address", address(&m.ClientHost)(cmp.Or(clientHost, "0.0.0.0"))),
		inPart("client port", number(&m.ClientPort, 1, decimal(1, 65535))(clientPort)))
	return m, err
}

// readAddresses gives m its addresses, and the role that any of them names.
func readAddresses(m *ensemble.Member, text string) error {
	var all []ensemble.Address
	var role string
	for part := range strings.SplitSeq(text, "|") {
		match := peerAddress.FindStringSubmatch(trim(part))
		if match == nil {
			return errNotServerLine
		}
		var a ensemble.Address
		port := decimal(1, 65535)
		err := cmp.Or(
			inPart("host", address(&a.Host)(match[1])),
			inPart("quorum port", number(&a.QuorumPort, 1, port)(match[2])),
			inPart("election port", number(&a.ElectionPort, 1, port)(match[3])))
		switch role = cmp.Or(role, match[4]); {
		case err != nil:
			return err
		case a.QuorumPort == a.ElectionPort:
			return errors.New("the quorum and election ports are the same; make them differ, as in host:2888:3888")
		case match[4] != "" && !strings.EqualFold(match[4], role):
			return errors.New("its addresses name different roles; write the role once, after the last")
		}
		all = append(all, a)
	}
	m.SetAddresses(all)
	return inPart("role", either(&m.Observer, "observer", "participant")(cmp.Or(role, "participant")))
}

// checkAddresses judges a line that an operator has written, and not one that a peer has sent.
func checkAddresses(m ensemble.Member, allowsSeveral bool) error {
	switch {
	case len(m.Others) == 0:
	case !allowsSeveral:
		return errors.New("it has several addresses; set multiAddress.enabled=true on every member, or keep one")
	case slices.ContainsFunc(m.Addresses(), func(a ensemble.Address) bool { return ensemble.IsWildcard(a.Host) }):
		return errors.New("one of its several addresses is a wildcard; name each host, and set quorumListenOnAllIPs=true")
	}
	return nil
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
