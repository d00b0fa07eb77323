package tree

import (
	"strings"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	// ownedShare is what an ephemeral takes in [owned].
	ownedShare = 20
	// expiryShare is what [expiries] takes for a node: an entry in each of two maps.
	expiryShare = 60
)

// Footprint estimates the bytes of heap that a znode takes. Its ACL is shared, and does not count.
func Footprint(path string, dataLength int, mode proto.CreateMode, hasHadChildren bool) int {
	isExpiring := mode == proto.Container || mode.IsTTL()
	bytes := slab.Footprint(len(path)-strings.LastIndexByte(path, '/')-1, dataLength, mode.IsEphemeral() || isExpiring)
	if hasHadChildren {
		bytes += slab.DirectoryShare + len(Parent(path))
	}
	switch {
	case mode.IsEphemeral():
		bytes += ownedShare
	case isExpiring:
		bytes += expiryShare
	}
	return bytes
}
