package sasl

import (
	"bytes"
	"fmt"
	"maps"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// FuzzSASLMessages offers its input as a peer's packet, as each side's token, and as a name. Nobody logs in by it.
func FuzzSASLMessages(f *testing.F) {
	key := types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: bytes.Repeat([]byte("k"), 16)}
	othersKey := types.EncryptionKey{KeyType: key.KeyType, KeyValue: bytes.Repeat([]byte("o"), 16)}
	layer, err := initiatorSide.signLayer(othersKey, 1)
	if err != nil {
		f.Fatal(err)
	}
	ticket, err := frameToken(requestID, []byte("\x6e\x07\x30\x05\xa0\x03\x02\x01\x05"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(layer)
	f.Add(ticket)
	f.Add(append(bytes.Clone(magic), "\x00\x00\x00\x00\x00\x00\x00\x05token"...))
	f.Add([]byte(`username="a\"nn", nonce="n",cnonce=c,nc=00000001,digest-uri="zookeeper/zk-sasl-md5",response=0,rspauth=0`))
	f.Add([]byte(`RULE:[2:$1@$0](.*@HOME)s/@.*//L DEFAULT`))
	f.Add([]byte("zookeeper/host@HOME"))
	someRules, err := ParseRules(`RULE:[2:$1/$2@$0](.*@OTHER)s/[@.].*//g DEFAULT`)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, token []byte) {
		testkit.CheckAllocations(t, len(token))
		checkPacket(t, token)
		checkDirectives(t, token)
		kerberos := &kerberosAcceptor{}
		for _, exchange := range []Exchange{
			&digestChallenge{digestAcceptor: annsAcceptor, nonce: "n"},
			&digestLogin{digestInitiator: &digestInitiator{Clients, "ann", "hunter2"}, begun: true, sent: directives{}},
			kerberos.Challenge(),
			&kerberosChallenge{kerberosAcceptor: kerberos, key: key, offered: true},
		} {
			if _, done, _ := exchange.Step(token); done {
				t.Fatalf("%T let %q in", exchange, token)
			}
		}
		_, isName := ParseName(string(token))
		if id, err := (Naming{Rules: someRules, DefaultRealm: "HOME"}).ID(string(token)); isName != (err == nil) {
			t.Fatalf("%q gives %q (%v)", token, id, err)
		}
		if rules, err := ParseRules(string(token)); err == nil {
			if _, err := (Naming{Rules: rules, DefaultRealm: "HOME"}).ID("zookeeper/host@HOME"); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func checkPacket(t *testing.T, stream []byte) {
	status, token, err := readPacket(bytes.NewReader(stream))
	if err != nil {
		return
	}
	var sent bytes.Buffer
	if err := sendPacket(&sent, status, token); err != nil {
		t.Fatal(err)
	}
	if sameStatus, sameToken, err := readPacket(&sent); err != nil || sameStatus != status || !bytes.Equal(sameToken, token) {
		t.Fatalf("%d and %q came back as %d and %q (%v)", status, token, sameStatus, sameToken, err)
	}
}

func checkDirectives(t *testing.T, token []byte) {
	d, err := parseDirectives(token)
	if err != nil {
		return
	}
	var written []byte
	for name, value := range d {
		written = fmt.Appendf(written, `%s="%s",`, name, quoter.Replace(value))
	}
	if again, err := parseDirectives(written); len(written) <= maxDigestToken && (err != nil || !maps.Equal(d, again)) {
		t.Fatalf("%q came back as %q (%v)", d, again, err)
	}
}
