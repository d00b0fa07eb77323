package ensemble

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
)

const (
	// HostPattern captures a host as a server line spells it.
	HostPattern   = `(\[[^\]]+\]|[^\s:;\[\]]+)`
	clientPattern = `(?:\s*;\s*(?:(?:` + HostPattern + `:)?(\d+))?)?$`
)

var (
	memberLine  = regexp.MustCompile(`^([^;]+?)` + clientPattern)
	peerAddress = regexp.MustCompile(`^` + HostPattern + `:(\d+):(\d+)(?::\s*(\w+))?$`)
	// A standalone server has no use for the peer address.
	standaloneLine = regexp.MustCompile(`^[^;\s]+:\d+(?::[A-Za-z]+)?` + clientPattern)

	errNotServerLine = errors.New("not a server line; write it like host:2888:3888;2181, " +
		"with any IPv6 address in brackets, and any TLS port in secureClientPort")
)

// ParseID reads a server id. It takes only those that peers can tell apart on the wire, where a negative
// number is a protocol version and the largest is an observer without an id.
func ParseID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 0 || id == math.MaxInt64 {
		return 0, errors.New("not a server id; use a whole number, best from 1 to 254")
	}
	return id, nil
}

// ParseMember reads server.N=host:port:port[:role][|host:port:port[:role]]...[;[host:]port].
func ParseMember(name, value string) (m Member, err error) {
	if m.ID, err = ParseID(strings.TrimPrefix(name, "server.")); err != nil {
		return m, fmt.Errorf(`what follows "server." is %w`, err)
	}
	if err := base.CheckPlain(value); err != nil {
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
		parseHost(&m.ClientHost, "client address", cmp.Or(clientHost, "0.0.0.0")),
		parsePort(&m.ClientPort, "client port", clientPort))
	return m, err
}

// readAddresses gives m its addresses, and the role that any of them names.
func readAddresses(m *Member, text string) error {
	var all []Address
	var role string
	for part := range strings.SplitSeq(text, "|") {
		match := peerAddress.FindStringSubmatch(base.Trim(part))
		if match == nil {
			return errNotServerLine
		}
		var a Address
		err := cmp.Or(
			parseHost(&a.Host, "host", match[1]),
			parsePort(&a.QuorumPort, "quorum port", match[2]),
			parsePort(&a.ElectionPort, "election port", match[3]))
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
	role, err := base.ParseChoice(cmp.Or(role, "participant"), "observer", "participant")
	m.Observer = role == "observer"
	return inPart("role", err)
}

// ParseStandaloneLine returns the client address on a standalone server's line. Either part may be empty.
func ParseStandaloneLine(value string) (host, port string, err error) {
	match := standaloneLine.FindStringSubmatch(value)
	if match == nil {
		return "", "", cmp.Or(base.CheckPlain(value), errNotServerLine)
	}
	return match[1], match[2], nil
}

func parseHost(field *string, part, text string) (err error) {
	*field, err = base.ParseHost(text)
	return inPart(part, err)
}

func parsePort(field *int, part, text string) error {
	port, err := base.ParseNumber(text, 10, 1, math.MaxUint16)
	*field = int(port)
	return inPart(part, err)
}

func inPart(part string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", part, err)
}
