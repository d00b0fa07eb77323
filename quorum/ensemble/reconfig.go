package ensemble

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
)

// maxReconfig bounds a request's text. A leader reads that before it asks who sent it,
// and takes no write meanwhile.
const maxReconfig = 64 << 10

// Reconfigure returns the members after a client's reconfig request: the whole list
// if that is not nil, or else the present members without leaving and with joining.
func Reconfigure(cfg *Config, members Members, joining, leaving, whole []byte) (next Members, err error) {
	if size := len(joining) + len(leaving) + len(whole); size > maxReconfig {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d; list fewer servers", size, maxReconfig)
	}
	if whole == nil {
		next, err = amend(members, string(joining), string(leaving))
	} else {
		var m Membership
		m, err = ParseMembership(strings.ReplaceAll(string(whole), ",", "\n"))
		next = m.Members
	}
	taken := Claims{}
	for _, m := range next {
		name := fmt.Sprint("server.", m.ID)
		err = cmp.Or(err, inPart(name, m.CheckAddresses(cfg.MultiAddress)), taken.Add(name, m))
	}
	return next, err
}

func amend(members Members, joining, leaving string) (Members, error) {
	if members.HasGroups() {
		return nil, errors.New("with groups, give the whole list of members")
	}
	members = slices.Clone(members)
	for text := range strings.SplitSeq(leaving, ",") {
		if text = base.Trim(text); text != "" {
			id, err := ParseID(text)
			if err != nil {
				return nil, fmt.Errorf("%.200q: %w", text, err)
			}
			members = slices.DeleteFunc(members, func(m Member) bool { return m.ID == id })
		}
	}
	for line := range strings.SplitSeq(joining, ",") {
		if base.Trim(line) == "" {
			continue
		}
		key, value, _ := strings.Cut(line, "=")
		m, err := ParseMember(base.Trim(key), base.Trim(value))
		if err == nil && m.ClientPort == 0 {
			err = errors.New("a server that joins needs a client port, as in host:2888:3888;2181")
		}
		if err != nil {
			return nil, fmt.Errorf("%.200q: %w", line, err)
		}
		members = withMember(members, m)
	}
	return members, nil
}

// CheckAddresses checks a line that an operator has written. Lines from peers are not checked.
func (m Member) CheckAddresses(allowsSeveral bool) error {
	switch {
	case len(m.Others) == 0:
	case !allowsSeveral:
		return errors.New("it has several addresses; set multiAddress.enabled=true on every member, or keep one")
	case slices.ContainsFunc(m.Addresses(), func(a Address) bool { return IsWildcard(a.Host) }):
		return errors.New("one of its several addresses is a wildcard; name each host, and set quorumListenOnAllIPs=true")
	}
	return nil
}

// A claim is a server line's hold on an id or an address.
type claim struct {
	line string
	// isShared marks a client address on loopback or the wildcard. Each machine
	// has its own, so every member may name the same one, as behind a sidecar.
	isShared bool
}

// Claims holds what only one member can have. A peer that dials a member takes whoever
// answers for that member, so two with one address could have one server vote twice.
type Claims map[string]claim

// Add records a member's id and addresses. A client address on another host than
// the member's, such as a load balancer, can be on every line.
func (all Claims) Add(line string, m Member) error {
	var err error
	take := func(what string, isShared bool) {
		if other, taken := all[what]; taken && (!isShared || !other.isShared) {
			err = cmp.Or(err, fmt.Errorf("%s already uses the %s; change one of them", other.line, what))
		} else {
			all[what] = claim{line, isShared}
		}
	}
	address := func(host string, port int) string {
		return "address " + net.JoinHostPort(CanonicalHost(host), strconv.Itoa(port))
	}
	take("id "+strconv.FormatInt(m.ID, 10), false)
	var hasClientHost bool
	for _, a := range m.Addresses() {
		take(address(a.Host, a.QuorumPort), false)
		take(address(a.Host, a.ElectionPort), false)
		hasClientHost = hasClientHost || CanonicalHost(m.ClientHost) == CanonicalHost(a.Host)
	}
	if hasClientHost && m.ClientPort != 0 {
		take(address(m.ClientHost, m.ClientPort), IsLoopback(m.ClientHost) || IsWildcard(m.ClientHost))
	}
	return err
}
