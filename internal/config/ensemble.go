package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const noEnsembles = "ensembles are not supported yet"

// The groups are the client address and port. A standalone server has no use for the peer address.
var serverValue = regexp.MustCompile(`^[^;\s]+:\d+(?::[A-Za-z]+)?(?:\s*;\s*(?:([^;\s]+):)?(\d+))?$`)

func isServerLine(name string) bool {
	return strings.HasPrefix(name, "server.") && !matches(harmless, name)
}

// foldServerLine reads a lone server.N line as clientPort and clientPortAddress.
func (p *parser) foldServerLine() {
	lines := p.names(func(name string) bool { return isServerLine(name) && p.entries[name].Value != "" })
	if len(lines) == 0 {
		return
	}
	if e, ok := p.entries["standaloneEnabled"]; ok && !strings.EqualFold(e.Value, "true") {
		p.reject("standaloneEnabled", errors.New(noEnsembles+"; set it to true"))
		p.merged[lines[0]] = p.entries[lines[0]].Value
	}
	if len(lines) > 1 {
		for _, name := range lines {
			p.reject(name, errors.New(noEnsembles+"; for a standalone server, keep at most one server line"))
		}
	}

	name := lines[0]
	value := p.entries[name].Value
	match := serverValue.FindStringSubmatch(value)
	if match == nil {
		p.reject(name, cmp.Or(checkPlain(value), errors.New("not a server line; write it like host:2888:3888;2181")))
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
