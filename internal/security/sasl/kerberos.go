package sasl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"
)

const systemRealmsFile = "/etc/krb5.conf"

// Realms says where to learn of Kerberos realms, as Java's properties do.
type Realms struct {
	File  string // A krb5.conf. Empty means the system's, if there is one.
	Realm string // With KDCs, it overrides the file's default realm.
	KDCs  string // Host names, separated by colons.
}

func (r Realms) load() (*config.Config, error) {
	path := cmp.Or(r.File, systemRealmsFile)
	text, err := os.ReadFile(path)
	if err != nil && (r.File != "" || !errors.Is(err, fs.ErrNotExist)) {
		return nil, fmt.Errorf("%w; set java.security.krb5.conf to a readable krb5.conf", err)
	}
	conf, err := config.NewFromString(strings.TrimPrefix(string(text), "\uFEFF"))
	if _, isObsolete := errors.AsType[config.UnsupportedDirective](err); err != nil && !isObsolete {
		return nil, fmt.Errorf("%s: %w; correct it, or set java.security.krb5.conf to another file", path, err)
	}
	if r.Realm != "" {
		realm := config.Realm{Realm: r.Realm}
		for host := range strings.SplitSeq(r.KDCs, ":") {
			realm.KDC = append(realm.KDC, host+":88")
		}
		conf.Realms = append(slices.DeleteFunc(conf.Realms, func(other config.Realm) bool { return other.Realm == r.Realm }), realm)
		conf.LibDefaults.DefaultRealm = r.Realm
	}
	return conf, nil
}

// Default returns the default realm, or "" if there is none.
func (r Realms) Default() (string, error) {
	conf, err := r.load()
	if err != nil {
		return "", err
	}
	return conf.LibDefaults.DefaultRealm, nil
}

// kerberosLogin is a principal and the place of its keys.
type kerberosLogin struct {
	name       types.PrincipalName
	realm      string
	keytabFile string
}

func newKerberosLogin(options map[string]string, realms Realms) (kerberosLogin, error) {
	if options["principal"] == "" || options["keyTab"] == "" {
		return kerberosLogin{}, errors.New(`a login needs a keytab, not a ticket cache; add the options keyTab="..." and principal="..."`)
	}
	name, realm, _ := strings.Cut(options["principal"], "@")
	defaultRealm, err := realms.Default()
	if err != nil {
		return kerberosLogin{}, err
	}
	l := kerberosLogin{types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, name), cmp.Or(realm, defaultRealm), options["keyTab"]}
	_, err = l.keys()
	return l, err
}

func (l kerberosLogin) String() string { return l.name.PrincipalNameString() + "@" + l.realm }

// keys reads the keytab at each login, so that new keys need no restart.
func (l kerberosLogin) keys() (*keytab.Keytab, error) {
	raw, err := os.ReadFile(l.keytabFile)
	if err != nil {
		return nil, fmt.Errorf("%w; set the option keyTab to a readable keytab", err)
	}
	keys := keytab.New()
	if keys.Unmarshal(raw) != nil { // Its error quotes the file, keys and all.
		return nil, fmt.Errorf("%s is not a whole keytab; export it again with kadmin's ktadd", l.keytabFile)
	}
	for _, entry := range keys.Entries {
		if entry.Principal.Realm == l.realm && slices.Equal(entry.Principal.Components, l.name.NameString) {
			return keys, nil
		}
	}
	return nil, fmt.Errorf("%s has no key for %q; set the option principal to a name that klist -k shows", l.keytabFile, l)
}

// aesTypes are the session keys whose tokens RFC 4121 describes. RC4 and DES have older ones.
var aesTypes = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// noLayer is the offer, and the choice, of no signing or encryption and so of no buffer.
var noLayer = []byte{1, 0, 0, 0}

// side is the sender of a signed token.
type side struct {
	flags byte
	usage uint32
}

var (
	initiatorSide = side{0, keyusage.GSSAPI_INITIATOR_SEAL}
	acceptorSide  = side{1, keyusage.GSSAPI_ACCEPTOR_SEAL}
)

// signLayer returns the token in which a side offers or chooses no layer.
func (s side) signLayer(key types.EncryptionKey, sequence int64) ([]byte, error) {
	cipher, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, err
	}
	token := gssapi.WrapToken{
		// Some send their 32-bit sequence number as a signed one.
		Flags: s.flags, EC: uint16(cipher.GetHMACBitLength() / 8), SndSeqNum: uint64(uint32(sequence)), Payload: noLayer,
	}
	if err := token.SetCheckSum(key, s.usage); err != nil {
		return nil, err
	}
	return token.Marshal()
}

// checkLayer verifies that a side has signed for no layer, and so holds key.
func (s side) checkLayer(key types.EncryptionKey, raw []byte) error {
	var token gssapi.WrapToken
	if token.Unmarshal(raw, s == acceptorSide) != nil || len(token.Payload) < len(noLayer) {
		return errNotKerberos
	}
	body := raw[gssapi.HdrLen:] // Windows rotates it to the right.
	turn := int(token.RRC) % len(body)
	body = slices.Concat(body[turn:], body[:turn])
	token.Payload, token.CheckSum = body[:len(token.Payload)], body[len(token.Payload):]
	if ok, _ := token.Verify(key, s.usage); !ok { // Its error holds the right checksum.
		return errors.New("the other side does not hold the ticket's key")
	}
	if token.Payload[0]&noLayer[0] == 0 {
		return errors.New("SASL's own signing and encryption are not offered; use qop=auth, and TLS")
	}
	return nil
}

var errNotKerberos = errors.New("the token is not Kerberos; give both sides the same login module")

// recoverMalformed turns a panic into an error. The library indexes what it decodes without checking its length.
func recoverMalformed(err *error) {
	if recover() != nil {
		*err = errors.New("a Kerberos message is malformed")
	}
}
