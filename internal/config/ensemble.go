package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

var misspeltServerKey = regexp.MustCompile(`^servers?[._-]?(\d+)$`)

func isServerLine(name string) bool {
	return strings.HasPrefix(name, "server.") && !isInert(name)
}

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

	e.AllowsOneVoter = strings.EqualFold(p.entries["standaloneEnabled"].Value, "false")
	e.Members = p.readMembers(lines)
	if len(e.Members) == len(lines) { // Otherwise a bad line would be blamed twice.
		p.checkVoters(lines)
		p.readGroups(e.Members)
	}
}

func (p *parser) readMembers(lines []string) ensemble.Members {
	var members ensemble.Members
	taken := ensemble.Claims{}
	for _, name := range lines {
		value := p.entries[name].Value
		m, err := ensemble.ParseMember(name, value)
		if err == nil {
			err = cmp.Or(m.CheckAddresses(p.cfg.Ensemble.MultiAddress), taken.Add(name, m))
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

func (p *parser) readGroups(members ensemble.Members) {
	var lines []ensemble.Line
	for _, name := range p.names(ensemble.IsGroupKey) {
		lines = append(lines, ensemble.Line{Key: name, Value: p.entries[name].Value})
		p.merged[name] = p.entries[name].Value
	}
	if name, err := members.ApplyGroups(lines); err != nil {
		p.reject(name, err)
	}
}

func (p *parser) checkVoters(lines []string) {
	switch voters := len(p.cfg.Ensemble.Members.Voters()); {
	case len(lines) == 0:
		p.reject("standaloneEnabled", errors.New("there is no server line; add one for each member, or set it to true"))
	case voters == 0:
		p.reject(lines[0], errors.New("every server is an observer; list the ensemble's participants too"))
	case voters == 1 && !p.cfg.Ensemble.AllowsOneVoter:
		p.reject(lines[0], errors.New("one participant is a standalone server, which has no observers; "+
			"add participants, or set standaloneEnabled=false"))
	}
}

// foldServerLine reads a standalone server's line as clientPort and clientPortAddress.
func (p *parser) foldServerLine(name string) {
	host, port, err := ensemble.ParseStandaloneLine(p.entries[name].Value)
	if err != nil {
		p.reject(name, err)
		return
	}
	p.fold(name, "clientPortAddress", host)
	p.fold(name, "clientPort", port)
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
