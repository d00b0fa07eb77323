package sasl

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

const (
	maxDigestToken = 4096 // RFC 2831, section 2.1.2.
	firstUse       = "00000001"
)

var errNotDigest = errors.New("the token is not DIGEST-MD5; give both sides the same login module")

type digestAcceptor struct {
	service   Service
	passwords map[string]string
}

func (a *digestAcceptor) Challenge() Challenge { return &digestChallenge{digestAcceptor: a} }

func (a *digestAcceptor) Principal() string { return "" }

type digestChallenge struct {
	*digestAcceptor
	nonce, user string
}

func (c *digestChallenge) User() string { return c.user }

func (c *digestChallenge) Step(token []byte) (reply []byte, done bool, err error) {
	if c.nonce == "" {
		c.nonce = rand.Text()
		return fmt.Appendf(nil, `realm="%s",nonce="%s",charset=utf-8,algorithm=md5-sess`, c.service.realm, c.nonce), false, nil
	}
	d, err := parseDirectives(token)
	if err != nil {
		return nil, false, err
	}
	if d["charset"] == "" {
		d["username"], _ = charmap.ISO8859_1.NewDecoder().String(d["username"]) // Every byte is valid.
	}
	password, known := c.passwords[d["username"]]
	matches := subtle.ConstantTimeCompare([]byte(d["response"]), []byte(d.proof(password, "AUTHENTICATE"))) == 1
	switch {
	case d["nonce"] != c.nonce || d["cnonce"] == "" || cmp.Or(d["nc"], firstUse) != firstUse:
		return nil, false, errors.New("the response is not to this connection's challenge")
	case !strings.EqualFold(d["digest-uri"], c.service.uri()) || cmp.Or(d["realm"], c.service.realm) != c.service.realm:
		return nil, false, fmt.Errorf("the response is for another service; log in to %s", c.service.uri())
	case cmp.Or(d["qop"], "auth") != "auth":
		return nil, false, errors.New("SASL's own signing and encryption are not offered; use qop=auth, and TLS")
	case !known: // The name is left out, as it may be a password in the wrong field.
		return nil, false, errors.New("the user is unknown; add a user_ option to the JAAS section, and restart")
	case !matches:
		return nil, false, fmt.Errorf("the password of %q is wrong", d["username"])
	}
	c.user = d["username"]
	return []byte("rspauth=" + d.proof(password, "")), true, nil
}

type digestInitiator struct {
	service        Service
	user, password string
}

func (i *digestInitiator) Begin(string) Exchange { return &digestLogin{digestInitiator: i} }

func (i *digestInitiator) Forget(string) {}

type digestLogin struct {
	*digestInitiator
	begun bool
	sent  directives
}

func (l *digestLogin) Step(token []byte) (reply []byte, done bool, err error) {
	if !l.begun {
		l.begun = true
		return []byte{}, false, nil
	}
	d, err := parseDirectives(token)
	switch {
	case err != nil:
		return nil, false, err
	case l.sent == nil:
		return l.respond(d["nonce"]), false, nil
	case subtle.ConstantTimeCompare([]byte(d["rspauth"]), []byte(l.sent.proof(l.password, ""))) != 1:
		return nil, false, errors.New("the other side does not know the password")
	}
	return nil, true, nil
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (l *digestLogin) respond(nonce string) []byte {
	l.sent = directives{
		"username": l.user, "realm": l.service.realm, "nonce": nonce, "cnonce": rand.Text(), "digest-uri": l.service.uri(),
	}
	response := fmt.Appendf(nil, "charset=utf-8,nc=%s,qop=auth,response=%s", firstUse, l.sent.proof(l.password, "AUTHENTICATE"))
	for name, value := range l.sent {
		response = fmt.Appendf(response, `,%s="%s"`, name, quoter.Replace(value))
	}
	return response
}

// directives are the names and values of a token.
type directives map[string]string

var (
	directive  = regexp.MustCompile(`(?s)\A[\s,]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s",]*))\s*(?:,[\s,]*|\z)`)
	quotedPair = regexp.MustCompile(`(?s)\\(.)`)
)

func parseDirectives(token []byte) (directives, error) {
	if len(token) == 0 || len(token) > maxDigestToken {
		return nil, errNotDigest
	}
	d := directives{}
	for rest := string(token); rest != ""; {
		match := directive.FindStringSubmatch(rest)
		if match == nil {
			return nil, errNotDigest
		}
		name := strings.ToLower(match[1])
		if _, repeated := d[name]; repeated {
			return nil, errNotDigest
		}
		d[name], rest = quotedPair.ReplaceAllString(match[2], "$1")+match[3], rest[len(match[0]):]
	}
	return d, nil
}

// proof is the response-value of RFC 2831, section 2.1.2.1. The acceptor's has no method.
func (d directives) proof(password, method string) string {
	secret := md5.Sum([]byte(latin1IfFits(d["username"]) + ":" + latin1IfFits(d["realm"]) + ":" + latin1IfFits(password)))
	a1 := string(secret[:]) + ":" + d["nonce"] + ":" + d["cnonce"]
	if actAs, ok := d["authzid"]; ok {
		a1 += ":" + actAs
	}
	return hexMD5(hexMD5(a1), d["nonce"], firstUse, d["cnonce"], "auth", hexMD5(method, d["digest-uri"]))
}

func hexMD5(parts ...string) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":"))))
}

// latin1IfFits returns text as the RFC hashes it: in ISO 8859-1 if it fits, and else in UTF-8.
func latin1IfFits(text string) string {
	if narrowed, err := charmap.ISO8859_1.NewEncoder().String(text); err == nil {
		return narrowed
	}
	return text
}
