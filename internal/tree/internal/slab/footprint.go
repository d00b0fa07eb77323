package slab

import "unsafe"

// DirectoryShare is what a node takes besides [Footprint] and its parent's path, once it has had children.
const DirectoryShare = int(unsafe.Sizeof(directory{}))

const (
	indexShare = 2 * 100 * unsafe.Sizeof(entry{}) / (usualLoad + mostLoad)
	// usualRecord is all but the name and data, for a znode of a server that has been in use for a while.
	usualRecord = nameAt + 1 + 11
	// The allocator rounds outsize data up to whole pages of 8 KiB.
	meanRounding = 4 << 10
)

// Footprint estimates the bytes of heap that a node takes, if it has had no children.
func Footprint(nameLength, dataLength int, hasOwner bool) int {
	bytes := int(unsafe.Sizeof(slot{})+indexShare) + usualRecord + nameLength + dataLength
	switch {
	case dataLength > MaxInline:
		bytes += rareSize + meanRounding
	case hasOwner:
		bytes += rareSize
	}
	return bytes
}
