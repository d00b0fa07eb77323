package proto

import (
	"iter"
	"math/bits"
)

// Features is a set of ClickHouse Keeper's extensions.
type Features uint16

// Features, in the order of Keeper's flags.
const (
	FeatureFilteredList Features = 1 << iota
	FeatureMultiRead
	FeatureCheckNotExists
	FeatureCreateIfNotExists
	FeatureRemoveRecursive
	FeatureMultiWatches
	FeatureCheckStat
	FeaturePersistentWatches
	featureCreateWithStats
	FeatureTryRemove
	FeatureListWithStatAndData
	FeatureListRecursive
	featureCreateTTL
	FeatureMaxRequestSize
	featureCreateContainer
)

var featureNames = [...]string{
	"filtered_list", "multi_read", "check_not_exists", "create_if_not_exists", "remove_recursive", "multi_watches",
	"check_stat", "persistent_watches", "create_with_stats", "try_remove", "list_with_stat_and_data",
	"get_children_recursive", "create_ttl", "max_request_size", "create_container",
}

// Together, these two are what Keeper offers by default.
const (
	// ReadFeatures need nothing of any other member.
	ReadFeatures = FeatureFilteredList | FeatureMultiRead | FeatureMultiWatches | FeaturePersistentWatches |
		FeatureListWithStatAndData | FeatureListRecursive | FeatureMaxRequestSize
	// WriteFeatures are run by the leader.
	WriteFeatures = FeatureCheckNotExists | FeatureCreateIfNotExists | FeatureRemoveRecursive | FeatureCheckStat | FeatureTryRemove
)

// These can be read like znodes, but are in no tree.
const (
	KeeperFeaturesPath   = "/keeper/feature_flags"
	KeeperAPIVersionPath = "/keeper/api_version"
	// FeaturesPath has the same contents as KeeperFeaturesPath, and does not make its reader a client of
	// Keeper's. A server that has it also takes [OpListPage]. No client can create a znode there.
	FeaturesPath = "/zookeeper/paddock/features"
)

// KeeperAPIVersion is what Keeper has said since its flags replaced that number. It stands for the first two of them.
const KeeperAPIVersion = "2"

// Has reports whether all of some are in f.
func (f Features) Has(some Features) bool { return f&some == some }

// All yields the name of every feature that Keeper has, and whether it is in f.
func (f Features) All() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for i, name := range featureNames {
			if !yield(name, f.Has(1<<i)) {
				return
			}
		}
	}
}

// Flags encodes f, with the first feature in the highest bit of the first byte.
func (f Features) Flags() []byte { return []byte{bits.Reverse8(byte(f)), bits.Reverse8(byte(f >> 8))} }

// FeaturesOf decodes flags, and passes over those that it does not know.
func FeaturesOf(flags []byte) (f Features) {
	for i, b := range flags[:min(len(flags), 2)] {
		f |= Features(bits.Reverse8(b)) << (8 * i)
	}
	return f
}
