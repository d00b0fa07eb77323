package tlsconf

import (
	"crypto"
	"slices"
	"testing"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// FuzzKeyStore reads a store, or a bare encrypted key, as few changes to a PEM block would leave it readable.
func FuzzKeyStore(f *testing.F) {
	own := testkit.NewCA(f, "root").Issue("own")
	f.Add(false, slices.Concat(own.KeyPEM(), own.PEM()))
	f.Add(false, jksOf(f, own, own))
	f.Add(false, mustStore(pkcs12.Modern2023.WithIterations(1).Encode(own.Key, own.Certificate, nil, password)))
	f.Add(false, mustStore(pkcs12.Passwordless.Encode(own.Key, own.Certificate, nil, "")))
	f.Add(true, encryptedKey(own, pkcs8.PBKDF2Opts{SaltSize: 8, IterationCount: 1, HMACHash: crypto.SHA256}))
	f.Add(true, encryptedKey(own, pkcs8.ScryptOpts{SaltSize: 8, CostParameter: 2, BlockSize: 1, ParallelizationParameter: 1}))

	f.Fuzz(func(t *testing.T, isBareKey bool, store []byte) {
		if n := rounds(store); n > 1000 && n <= maxRounds {
			return // Allowed, and too slow to fuzz.
		}
		testkit.CheckAllocations(t, len(store))
		if isBareKey {
			store = slices.Concat(block("ENCRYPTED PRIVATE KEY", store), own.PEM())
		}
		for _, password := range []string{password, ""} {
			identities, err := decodeIdentities(store, password)
			for _, identity := range identities {
				if err == nil && (identity.PrivateKey == nil || identity.Leaf == nil || len(identity.Certificate) == 0) {
					t.Fatalf("an identity lacks a part: %+v", identity)
				}
			}
			if trusted, err := decodeTrusted(store, password); err == nil && len(trusted) == 0 {
				t.Fatal("a store that trusts nobody was accepted")
			}
		}
	})
}
