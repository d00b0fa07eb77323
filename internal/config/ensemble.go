package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// serverLines returns the names of the server lines. If all are empty, they are
// a sample's placeholders; an empty one among others is a member gone missing.
func (p *parser) serverLines() []string {
	lines := p.names(isServerLine)
	if !slices.ContainsFunc(lines, func(name string) bool { return p.entries[name].Value != "" }) {
		return nil
	}
	return lines
}

func (p *parser) isEnsemble(lines []string) bool {
	var standaloneEnabled bool
	p.apply(standaloneKey(&standaloneEnabled))
	if len(lines) == 1 && strings.Contains(strings.ToLower(p.entries[lines[0]].Value), ":observer") {
		return true // An observer must never take writes on its own.
	}
	return len(lines) > 1 || !standaloneEnabled && !p.rejected["standaloneEnabled"]
}

func standaloneKey(enabled *bool) key { return key{"standaloneEnabled", "true", boolean(enabled)} }

func (p *parser) readEnsemble(lines []string) {
	e := &ensemble.Config{Tick: p.cfg.Sessions.Tick}
	p.cfg.Ensemble = e
	p.cfg.Network.NoPort = !p.given("clientPort")
	for _, k := range ensembleKeys(&p.cfg) {
		p.apply(k)
	}
	p.require("initLimit", "10")
	p.require("syncLimit", "5")

	e.Members = p.readMembers(lines)
	if len(e.Members) == len(lines) { // Otherwise a bad line would be blamed twice.
		p.checkVoters(lines)
		p.readGroups(e.Members)
	}
	e.AllowsOneVoter = strings.EqualFold(p.entries["standaloneEnabled"].Value, "false")
}

func (p *parser) readMembers(lines []string) ensemble.Members {
	var members ensemble.Members
	taken := claims{}
	for _, name := range lines {
		value := p.entries[name].Value
		m, err := parseMember(name, value)
		if err == nil {
			err = cmp.Or(checkAddresses(m, p.cfg.Ensemble.MultiAddress), taken.add(name, m))
		}
		if err != nil {
			p.reject(name, err)
			continue
		}
		p.merged[name] = value
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b ensemble.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// A claim is a server line's hold on an id or an address.
type claim struct {
	line string
	// isShared marks a client address on loopback or the wildcard. Each machine
	// has its own, so every member may name the same one, as behind a sidecar.
	isShared bool
}

// claims holds what only one member can have. A peer that dials a member takes whoever
// answers for that member, so two with one address could have one server vote twice.
type claims map[string]claim

// add records a member's id and addresses. A client address on another host than
// the member's, such as a load balancer, can be on every line.
func (all claims) add(line string, m ensemble.Member) error {
	var err error
	take := func(what string, isShared bool) {
		if other, taken := all[what]; taken && (!isShared || !other.isShared) {
			err = cmp.Or(err, fmt.Errorf("%s already uses the %s; change one of them", other.line, what))
		} else {
			all[what] = claim{line, isShared}
		}
	}
	address := func(host string, port int) string {
		return "address " + net.JoinHostPort(canonical(host), strconv.Itoa(port))
	}
	take("id "+strconv.FormatInt(m.ID, 10), false)
	var hasClientHost bool
	for _, a := range m.Addresses() {
		take(address(a.Host, a.QuorumPort), false)
		take(address(a.Host, a.ElectionPort), false)
		hasClientHost = hasClientHost || canonical(m.ClientHost) == canonical(a.Host)
	}
	if hasClientHost && m.ClientPort != 0 {
		take(address(m.ClientHost, m.ClientPort), isLoopback(m.ClientHost) || ensemble.IsWildcard(m.ClientHost))
	}
	return err
}

// canonical gives one spelling to a host, without resolving it.
func canonical(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	return strings.ToLower(host)
}

func (p *parser) checkVoters(lines []string) {
	switch voters := len(p.cfg.Ensemble.Members.Voters()); {
	case len(lines) == 0:
		p.reject("standaloneEnabled", errors.New("there is no server line; add one for each member, or set it to true"))
	case voters == 0:
		p.reject(lines[0], errors.New("every server is an observer; list the ensemble's participants too"))
	case voters == 1 && !strings.EqualFold(p.entries["standaloneEnabled"].Value, "false"):
		p.reject(lines[0], errors.New("one participant is a standalone server, which has no observers; "+
			"add participants, or set standaloneEnabled=false"))
	}
}

// EnsembleWarnings returns what is legal but unwise in an ensemble. Call it after [Config.Identify].
func (c *Config) EnsembleWarnings() (warnings []string) {
	e := c.Ensemble
	if e == nil {
		return nil
	}
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if given, listed := c.Identity.PeerType, e.Self().PeerType(); given != "" && given != listed {
		warn("peerType=%s: ignored: server.%d says %s; make them agree, or remove peerType", given, e.ID, listed)
	}
	if voters := len(e.Members.Voters()); voters%2 == 0 {
		warn("%d voters survive no more failures than %d would; use an odd number, 3 or more", voters, voters-1)
	}
	for _, m := range e.Members {
		if m.ID != e.ID && byte(m.ID) == byte(e.ID) {
			warn("server.%d and server.%d could give out the same session id, "+
				"which holds only the low byte of a server's id; use ids from 1 to 254", e.ID, m.ID)
		}
	}
	return warnings
}

// AuthenticatesPeers reports whether every caller of the quorum port must prove who it is.
func (c *Config) AuthenticatesPeers() bool {
	needsCertificate := c.TLS.QuorumDials && !c.TLS.QuorumUnified && c.TLS.Quorum.ClientAuth == tls.RequireAndVerifyClientCert
	return needsCertificate || c.PeerSASL.Enabled && c.PeerSASL.Required
}
