//go:build interop

package integration

import (
	"crypto/sha1"
	"encoding/base64"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const superCredential = "super:secret"

var credentials = []string{"ann:1", "ann:1", "ann:2", "bob:1", "bob:1", "no-password", superCredential}

// connModel is what the generator knows of one connection.
type connModel struct {
	super   bool
	modes   map[string]watchMode // By path.
	watched []string
}

func newConnModel() connModel { return connModel{modes: map[string]watchMode{}} }

func (v *connModel) surelyReads(path string) bool {
	return v.super || !strings.HasPrefix(path, guardedArea)
}

func (v *connModel) logIn(credential string) fuzzedRequest {
	v.super = v.super || credential == superCredential
	return wholeRequest(proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte(credential)})
}

func digestID(credential string) string {
	user, _, _ := strings.Cut(credential, ":")
	sum := sha1.Sum([]byte(credential))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

func (g *generator) auth(v *connModel) fuzzedRequest {
	g.count++
	if g.chance(10) {
		return wholeRequest(proto.Request{Op: proto.OpAuth, Path: "ip", Data: []byte("10.0.0.1")})
	}
	return v.logIn(pick(g, credentials...))
}

// acl returns a list for path, sometimes an invalid one.
func (g *generator) acl(path string) []acl.Entry {
	isGuarded := strings.HasPrefix(path, guardedArea)
	switch {
	case g.chance(1):
		return nil
	case g.chance(30), !isGuarded && g.chance(75):
		return acl.Open.Entries()
	}
	var entries []acl.Entry
	for range 1 + g.IntN(3) {
		entries = append(entries, g.entry())
	}
	if g.chance(10) {
		entries = append(entries, entries[0])
	}
	if !isGuarded {
		entries = append(entries, acl.Anyone(acl.Read))
	}
	return entries
}

func (g *generator) entry() acl.Entry {
	identity := pick(g,
		"world anyone", "auth ", "auth ignored", "digest "+digestID(pick(g, credentials...)), "digest "+digestID(pick(g, credentials...)),
		"ip "+pick(g, "127.0.0.1", "127.0.0.2", "127.9.9.9/8", "127.0.0.2/30", "127.0.0.2/31", "10.0.0.1", "10.0.0.0/0", "127.000.0.1"),
	)
	if g.chance(6) {
		identity = pick(g,
			"world everyone", "super ", "sasl ann", "x509 CN=ann", " ", "digest ann", "digest ann:", "digest a:b:c", "digest :b", "digest a:b:",
			"ip localhost", "ip 127.0.0", "ip 127.0.0.256", "ip 127.0.0.1/33", "ip 127.0.0.1/-1", "ip 127.0.0.1/",
		)
	}
	if !g.is38 && g.chance(12) { // 3.8: IPv6 in an ACL.
		identity = "ip " + g.ipv6()
	}
	scheme, id, _ := strings.Cut(identity, " ")
	return acl.Entry{Perms: pick(g, acl.All, g.Int32N(64)), Scheme: scheme, ID: id}
}

// ipv6 returns an address or a network, which is often malformed.
func (g *generator) ipv6() string {
	return pick(g,
		"::1", "::", "2001:db8::", "2001:DB8::1", "0:0:0:0:0:0:0:1", "1:2:3:4:5:6:7::", "::ffff:7f00:1", "::ffff:127.0.0.1", "7f00:1::",
		"1:2:3:4:5:6:7", "1:2:3:4:5:6:7:8:9", "1:2:3:4::5:6:7:8", "1::2::3", ":::", ":1", "1:", "::10000", "::00001", "::g", "fe80::1%lo", "[::1]",
	) + pick(g, "", "", "", "/0", "/32", "/128", "/129", "/-1", "/")
}
