package acl

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/zk/jute"
)

var entries = []Entry{{-1, "digest", strings.Repeat("é", 200)}, {Read, "", ""}, Anyone(Admin)}

func TestAListKeepsItsEntriesInOrder(t *testing.T) {
	list := New(entries...)
	if diff := cmp.Diff(entries, list.Entries()); diff != "" {
		t.Errorf("Entries: %s", diff)
	}
	if diff := cmp.Diff(entries, ReadEntries(jute.NewReader(list.Append(nil)))); diff != "" {
		t.Errorf("encoded: %s", diff)
	}
	if got := New().Entries(); len(got) != 0 {
		t.Errorf("the empty list has %v", got)
	}
}

func TestListsAreEqualWhenTheirEntriesAre(t *testing.T) {
	if New(entries...) != New(New(entries...).Entries()...) || New(Entry{31, "world", "anyone"}) != Open {
		t.Error("equal lists differ")
	}
	if New(entries[0], entries[1]) == New(entries[1], entries[0]) || New(Anyone(All), Anyone(All)) == Open {
		t.Error("different lists are equal")
	}
}

func TestSearchingAListDoesNotAllocate(t *testing.T) {
	list, found := New(entries...), false
	allocations := testing.AllocsPerRun(10, func() {
		for entry := range list.All() {
			if found = entry.Perms == Read; found {
				break
			}
		}
	})
	if allocations != 0 || !found {
		t.Errorf("%v allocations, found %t", allocations, found)
	}
}
