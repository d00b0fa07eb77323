package sasl

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

const (
	maxClockSkew = 5 * time.Minute
	// maxToken is the largest token taken. Active Directory's, the largest, stay below it.
	maxToken = 64 << 10
)

// The first token from each side starts with one of these (RFC 4121, section 4.1).
var (
	requestID = []byte{1, 0}
	replyID   = []byte{2, 0}
)

func frameToken(id, message []byte) ([]byte, error) {
	mechanism, err := asn1.Marshal(gssapi.OIDKRB5.OID())
	return asn1tools.AddASNAppTag(slices.Concat(mechanism, id, message), 0), err
}

// kerberosAcceptor needs only its keytab, and never calls a KDC.
type kerberosAcceptor struct {
	self kerberosLogin
	seen replayCache
}

func (a *kerberosAcceptor) Challenge() Challenge { return &kerberosChallenge{kerberosAcceptor: a} }

func (a *kerberosAcceptor) Principal() string { return a.self.String() }

type kerberosChallenge struct {
	*kerberosAcceptor
	user     string
	key      types.EncryptionKey
	sequence int64
	offered  bool
}

func (c *kerberosChallenge) User() string { return c.user }

func (c *kerberosChallenge) Step(token []byte) (reply []byte, done bool, err error) {
	defer recoverMalformed(&err)
	if c.offered {
		err = initiatorSide.checkLayer(c.key, token)
		return nil, err == nil, err
	}
	if c.user == "" {
		request, err := c.verify(token)
		if err != nil {
			return nil, false, err
		}
		if types.IsFlagSet(&request.APOptions, flags.APOptionMutualRequired) {
			reply, err = newAPRep(request)
			return reply, false, err
		}
	}
	c.offered = true
	reply, err = acceptorSide.signLayer(c.key, c.sequence)
	return reply, false, err
}

// verify checks a ticket and its authenticator, and keeps what the next steps need.
func (c *kerberosChallenge) verify(token []byte) (*messages.APReq, error) {
	var first spnego.KRB5Token
	if len(token) > maxToken || first.Unmarshal(token) != nil || !first.IsAPReq() {
		return nil, errNotKerberos
	}
	request := &first.APReq
	if !request.Ticket.SName.Equal(c.self.name) || request.Ticket.Realm != c.self.realm {
		return nil, fmt.Errorf("the ticket is for %.200q; ask for %q", request.Ticket.SName.PrincipalNameString()+"@"+request.Ticket.Realm, c.self)
	}
	keys, err := c.self.keys()
	if err != nil {
		return nil, err
	}
	// As in Java, a ticket's addresses go unchecked, for a proxy or NAT changes them.
	var from types.HostAddress
	if request.Ticket.DecryptEncPart(keys, nil) == nil && len(request.Ticket.DecryptedEncPart.CAddr) > 0 {
		from = request.Ticket.DecryptedEncPart.CAddr[0]
	}
	if _, err := request.Verify(keys, maxClockSkew, from, nil); err != nil {
		return nil, fmt.Errorf("%w; check the clocks, and that the keytab has the newest key", err)
	}
	// The name is the ticket's: the realm in the authenticator is only the client's word.
	ticket := &request.Ticket.DecryptedEncPart
	user := ticket.CName.PrincipalNameString() + "@" + ticket.CRealm
	c.key, c.sequence = request.Authenticator.SubKey, request.Authenticator.SeqNumber
	if c.key.KeyValue == nil {
		c.key = ticket.Key
	}
	switch {
	case strings.ContainsAny(strings.Join(ticket.CName.NameString, "")+ticket.CRealm, "/@"):
		return nil, fmt.Errorf("a part of the principal %q holds a / or @, so it could pass for another; rename it", user)
	case !slices.Contains(aesTypes, c.key.KeyType):
		return nil, fmt.Errorf("the session key of %q is not AES; allow an aes enctype for it in the KDC and in krb5.conf", user)
	case !c.seen.add(request.EncryptedAuthenticator.Cipher, time.Now()):
		return nil, errors.New("the token has been used before")
	}
	c.user = user
	return request, nil
}

// newAPRep returns the AP-REP of RFC 4120, section 5.5.2, which the library can only read.
func newAPRep(request *messages.APReq) ([]byte, error) {
	theirs := &request.Authenticator
	part, err := asn1.Marshal(messages.EncAPRepPart{CTime: theirs.CTime, Cusec: theirs.Cusec, SequenceNumber: theirs.SeqNumber})
	if err != nil {
		return nil, err
	}
	part = asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart)
	sealed, err := crypto.GetEncryptedData(part, request.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, err := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: sealed})
	if err != nil {
		return nil, err
	}
	return frameToken(replyID, asn1tools.AddASNAppTag(reply, asnAppTag.APREP))
}

// replayCache remembers authenticators for at least as long as their time is
// accepted. The library's own is one for the whole process, with a goroutine that never ends.
type replayCache struct {
	mu            sync.Mutex
	recent, older map[[sha256.Size]byte]bool
	turned        time.Time
}

// add reports whether the authenticator is new.
func (r *replayCache) add(authenticator []byte, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.turned) > 2*maxClockSkew {
		r.recent, r.older, r.turned = map[[sha256.Size]byte]bool{}, r.recent, now
	}
	id := sha256.Sum256(authenticator)
	isNew := !r.recent[id] && !r.older[id]
	r.recent[id] = true
	return isNew
}
