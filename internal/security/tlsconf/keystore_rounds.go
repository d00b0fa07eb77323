package tlsconf

import (
	"encoding/asn1"
	"errors"
	"math"
)

const (
	// maxRounds is Java's limit. The libraries have none, so one wrong byte could take hours.
	maxRounds = 5_000_000
	// scryptWeight makes that limit 80 MB of scrypt's 128-byte blocks. OpenSSL stops at 32 MiB.
	scryptWeight = 8
)

var errTooCostly = errors.New("unlocking it would take over 5,000,000 iterations, or 80 MB for scrypt; " +
	"copy the file again if it is damaged, or else write it with fewer")

// rounds returns the work of the costliest key derivation that DER names at any
// depth. In PKCS #8 and #12, the parameters of each are a salt and then integers.
func rounds(der []byte) (most float64) {
	for len(der) > 0 {
		var element asn1.RawValue
		var err error
		if der, err = asn1.Unmarshal(der, &element); err != nil {
			break
		}
		if element.Tag == asn1.TagOctetString {
			most = max(most, roundsAfterSalt(der))
		}
		most = max(most, rounds(element.Bytes))
	}
	return most
}

func roundsAfterSalt(der []byte) float64 {
	var n [3]float64 // A count of iterations, or scrypt's N, r and p.
	for i := range n {
		var value int64
		var err error
		if der, err = asn1.Unmarshal(der, &value); err != nil {
			return n[0]
		}
		n[i] = math.Abs(float64(value))
	}
	return max(n[0], scryptWeight*n[0]*n[1]*n[2])
}
