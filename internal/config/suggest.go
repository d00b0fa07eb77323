package config

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// knownNames lists the keys that a variable can spell, or a typo be meant for.
func knownNames() (names []string) {
	for _, k := range allKeys() {
		names = append(names, k.name)
	}
	for _, g := range slices.Concat(gaps, ensembleGaps) {
		names = append(names, strings.Fields(g.patterns)...)
	}
	return append(names, inertNames...)
}

// nearestKey returns the known key that name is most likely a slip for, or "".
func nearestKey(name string, known []string) (nearest string) {
	letters := lettersOf(name)
	limit := min(len(letters)/3, 4) + 1
	for _, key := range known {
		other := lettersOf(key)
		if max(len(other)-len(letters), len(letters)-len(other)) >= limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(letters, other); distance < limit {
			nearest, limit = key, distance
		}
	}
	return nearest
}
