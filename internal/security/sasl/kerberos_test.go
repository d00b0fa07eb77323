package sasl

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func TestKeytabErrorsHoldNoKey(t *testing.T) {
	keys := keytab.New()
	for _, principal := range []string{"zookeeper/a", "zookeeper/b"} {
		if err := keys.AddEntry(principal, "HOME", "", time.Now(), 1, etypeID.RC4_HMAC); err != nil {
			t.Fatal(err)
		}
	}
	const key = "sixteen byte key"
	keys.Entries[0].Key.KeyValue = []byte(key)
	whole, err := keys.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	for want, raw := range map[string][]byte{"not a whole keytab": whole[:len(whole)-5], `no key for "zookeeper/c@HOME"`: whole} {
		login := kerberosLogin{types.NewPrincipalName(1, "zookeeper/c"), "HOME", filepath.Join(t.TempDir(), "keytab")}
		if err := os.WriteFile(login.keytabFile, raw, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := login.keys(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLayerTokens(t *testing.T) {
	keyOf := func(fill string) types.EncryptionKey {
		return types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: []byte(strings.Repeat(fill, 16))}
	}
	token, err := initiatorSide.signLayer(keyOf("a"), 7)
	if err != nil {
		t.Fatal(err)
	}
	const turn = 12
	rotated := slices.Concat(token[:gssapi.HdrLen], token[len(token)-turn:], token[gssapi.HdrLen:len(token)-turn])
	rotated[7] = turn
	for _, good := range [][]byte{token, rotated} {
		if err := initiatorSide.checkLayer(keyOf("a"), good); err != nil {
			t.Error(err)
		}
	}
	if initiatorSide.checkLayer(keyOf("b"), token) == nil || acceptorSide.checkLayer(keyOf("a"), token) == nil {
		t.Error("a token passed under another key, or as the other side's")
	}
	for size := range token {
		if initiatorSide.checkLayer(keyOf("a"), token[:size]) == nil {
			t.Errorf("%d bytes of a token passed", size)
		}
	}
}

func TestReplayCacheOutlastsAnAuthenticator(t *testing.T) {
	var seen replayCache
	start := time.Now()
	seen.add([]byte("first"), start)
	seen.add([]byte("late"), start.Add(2*maxClockSkew))
	if seen.add([]byte("late"), start.Add(4*maxClockSkew)) {
		t.Error("an authenticator was forgotten while its time could still pass")
	}
	if !seen.add([]byte("first"), start.Add(7*maxClockSkew)) {
		t.Error("an authenticator is kept for ever")
	}
}

func TestOnlyAMembersPrincipalIsAPeer(t *testing.T) {
	self := kerberosLogin{name: types.NewPrincipalName(1, "zookeeper/zk1"), realm: "HOME"}
	peers := PeerLogins{Acceptor: &kerberosAcceptor{self: self}}
	peers.Expect(ensemble.Members{{ID: 1, Host: "zk1"}, {ID: 2, Host: "ZK2"}})
	if err := peers.checkMember("zookeeper/zk2@HOME"); err != nil {
		t.Error(err)
	}
	for user, want := range map[string]string{
		"zookeeper@HOME": "has no host", "zookeeper/zk2/x@HOME": "has no host",
		"zookeeper/zk3@HOME": "no server line", "zookeeper/zk2@ABROAD": "another realm",
	} {
		if err := peers.checkMember(user); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", user, err, want)
		}
	}
}
