package snapshot

import (
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strconv"
)

// verifiersID is the entry of the ACL table that holds [Header.Verifiers], with the session's
// id as the scheme and its verifier as the id, both in hex. No node names that entry, so Apache
// reads it and drops it. Nowhere else does a leader's snapshot, which has no trailer, have room.
const verifiersID = -2

// table returns the ACL table as it is stored.
func (h Header) table() map[int64][]ACL {
	if len(h.Verifiers) == 0 {
		return h.ACLs
	}
	table := map[int64][]ACL{}
	maps.Copy(table, h.ACLs)
	for _, id := range slices.Sorted(maps.Keys(h.Verifiers)) {
		entry := ACL{Scheme: strconv.FormatUint(uint64(id), 16), ID: hex.EncodeToString([]byte(h.Verifiers[id]))}
		table[verifiersID] = append(table[verifiersID], entry)
	}
	return table
}

// takeVerifiers moves them out of a table that has just been read.
func (h *Header) takeVerifiers() error {
	entries, found := h.ACLs[verifiersID]
	if !found {
		return nil
	}
	delete(h.ACLs, verifiersID)
	h.Verifiers = map[int64]string{}
	for _, entry := range entries {
		id, idErr := strconv.ParseUint(entry.Scheme, 16, 64)
		verifier, err := hex.DecodeString(entry.ID)
		if idErr != nil || err != nil {
			return errors.New("a session's password verifier is malformed")
		}
		h.Verifiers[int64(id)] = string(verifier)
	}
	return nil
}
