package watch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func fire(table *Table[Kinds], event proto.EventType, path string) []Kinds {
	return slices.Sorted(slices.Values(table.Fire(event, path, nil)))
}

func TestWhichKindsEachEventFiresAndSpends(t *testing.T) {
	for _, test := range []struct {
		event       proto.EventType
		path        string
		first, then []Kinds
	}{
		{proto.NodeCreated, "/a", []Kinds{Data, Persistent, Recursive}, []Kinds{Persistent, Recursive}},
		{proto.NodeDataChanged, "/a", []Kinds{Data, Persistent, Recursive}, []Kinds{Persistent, Recursive}},
		{proto.NodeDeleted, "/a", []Kinds{Data, Children, Persistent, Recursive}, []Kinds{Persistent, Recursive}},
		{proto.NodeChildrenChanged, "/a", []Kinds{Children, Persistent}, []Kinds{Persistent}},
		{proto.NodeCreated, "/a/b/c", []Kinds{Recursive}, []Kinds{Recursive}},
		{proto.NodeChildrenChanged, "/a/b", nil, nil},
		{proto.NodeCreated, "/ab", nil, nil},
		{proto.NodeDataChanged, "/", nil, nil},
	} {
		var table Table[Kinds] // Each watcher is named for the kind that it holds.
		for _, kind := range []Kinds{Data, Children, Persistent, Recursive} {
			table.Add(kind, "/a", kind)
		}
		first, then := fire(&table, test.event, test.path), fire(&table, test.event, test.path)
		if !slices.Equal(first, test.first) || !slices.Equal(then, test.then) || table.Len() != 4-len(first)+len(then) {
			t.Errorf("%+v: told %v, then %v, and %d watches are left", test, first, then, table.Len())
		}
	}
}

func TestAWatcherIsToldOnceHoweverManyWatchesMatch(t *testing.T) {
	var table Table[string]
	table.Add("w", "/", Recursive)
	table.Add("w", "/a", Recursive)
	table.Add("w", "/a/b", Any)
	for _, path := range []string{"/a/b", "/a/c", "/x", "/"} {
		// What told holds already is from another event, and must not count.
		if got := table.Fire(proto.NodeDeleted, path, []string{"w"}); !slices.Equal(got, []string{"w", "w"}) {
			t.Errorf("%s: told %q", path, got)
		}
	}
	if table.Has("w", "/a/b", Data|Children) || table.Len() != 4 {
		t.Errorf("%d watches are left", table.Len())
	}
}

func TestRemoveAndForgetTouchOnlyWhatTheyName(t *testing.T) {
	var table Table[string]
	if table.Remove("w", "/a", Any) {
		t.Error("removed a watch from an empty table")
	}
	table.Add("w", "/a", Data)
	table.Add("w", "/a", Data)
	table.Add("w", "/a", Recursive)
	table.Add("w", "/b", Children)
	table.Add("other", "/a", Data)
	if table.Remove("w", "/a", Children) || !table.Remove("w", "/a", Data) || table.Has("w", "/a", Data) || !table.Has("w", "/a", Any) {
		t.Errorf("after Remove: %v", table.byPath)
	}
	if table.Forget("w"); table.Len() != 1 || !table.Has("other", "/a", Data) {
		t.Errorf("after Forget: %v", table.byPath)
	}
	if table.Fire(proto.NodeDeleted, "/a", nil); len(table.byPath)+len(table.byWatcher) > 0 || !table.recursive.IsEmpty() {
		t.Errorf("an empty table holds %v, %v and %v", table.byPath, table.byWatcher, table.recursive)
	}
}

func TestLimitCountsEachWatchersPathsByTheirLength(t *testing.T) {
	table, long := Table[string]{Limit: 4}, "/"+strings.Repeat("x", 2*pathUnit)
	if !table.Add("w", long, Data) || !table.Add("w", "/a", Data) || !table.Add("w", long, Children) || !table.Add("other", "/b", Data) {
		t.Error("a watch within the limit was refused")
	}
	if table.Add("w", "/b", Data) || table.Add("other", long+long, Data) || table.Has("w", "/b", Any) {
		t.Error("a watch past the limit was set")
	}
	if table.Fire(proto.NodeDeleted, long, nil); table.byWatcher["w"].cost != 1 || !table.Add("w", long, Data) {
		t.Errorf("a spent watch still counts: %+v", table.byWatcher["w"])
	}
}

func TestOnlyLargeHoldersAreRefusedOnceTheTableIsTooLarge(t *testing.T) {
	table := Table[string]{IsTooLarge: func(bytes int) bool { return bytes >= 100*pathUnit }}
	fill := func(w string) (added int) {
		for added < 1000 && table.Add(w, fmt.Sprint("/", added), Data) {
			added++
		}
		return added
	}
	if first, second := fill("first"), fill("second"); first != 100 || second != 34 {
		t.Errorf("they set %d and %d watches", first, second)
	}
	if table.Forget("first"); fill("second") != 100 {
		t.Error("forgotten watches still count")
	}
}

func TestSummaryAgreesWithTheListing(t *testing.T) {
	var table Table[int]
	random := rand.New(rand.NewPCG(1, 0))
	for step := range 5000 {
		w, path, kind := random.IntN(5), fmt.Sprint("/", random.IntN(5)), Kinds(1<<random.IntN(4))
		switch random.IntN(8) {
		case 0:
			table.Fire([]proto.EventType{proto.NodeDeleted, proto.NodeDataChanged, proto.NodeChildrenChanged}[random.IntN(3)], path, nil)
		case 1:
			table.Forget(w)
		case 2, 3:
			table.Remove(w, path, kind)
		default:
			table.Add(w, path, kind)
		}
		listed := table.DataPaths()
		all := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(listed))...)))
		if got, want := table.Summary(), (Summary{Watchers: len(listed), Watches: len(all), Paths: len(slices.Compact(all))}); got != want {
			t.Fatalf("step %d: got %+v, want %+v", step, got, want)
		}
	}
}

func TestManyWatchesAreForgottenInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table[int]
		for i := range 10 * forgottenAtOnce {
			table.Add(1, fmt.Sprint("/", i), Data)
		}
		table.Forget(1)
		if synctest.Wait(); table.Len() > 0 || len(table.byPath) > 0 {
			t.Errorf("%d watches are left", table.Len())
		}
	})
}

func TestAnEventVisitsOnlyTheWatchersThatItConcernsAndThoseInSlices(t *testing.T) {
	const watchers = 20 * visitedAtOnce
	for _, kind := range []Kinds{Data, Persistent, Recursive} {
		var table Table[int]
		for w := range watchers {
			table.Add(w, "/a", kind)
		}
		var visited int
		table.BetweenSlices = func(more int) {
			visited += more
			table.Forget(visited % watchers)
		}
		if table.Fire(proto.NodeCreated, "/b", nil); kind != Persistent {
			table.Fire(proto.NodeChildrenChanged, "/a", nil)
		}
		if visited > 0 {
			t.Errorf("kind %d: %d were visited for nothing", kind, visited)
		}
		told := slices.Sorted(slices.Values(table.Fire(proto.NodeDataChanged, "/a", nil)))
		if count := len(told); visited < count || count < watchers-20 || len(slices.Compact(told)) != count {
			t.Errorf("kind %d: %d were told, and %d visited in slices", kind, count, visited)
		}
	}
}

func TestRoomThatSpentWatchesLeaveBehindStillCounts(t *testing.T) {
	const paths = 1000 * placesPerUnit
	var weighed int
	table := Table[string]{Limit: paths + 1, IsTooLarge: func(bytes int) bool { weighed = bytes / pathUnit; return false }}
	table.Add("w", "/kept", Data)
	for range 2 {
		for i := range paths {
			if !table.Add("w", fmt.Sprint("/", i), Data) {
				t.Fatal("that room counts against the watcher's limit")
			}
		}
		for i := range paths {
			table.Fire(proto.NodeCreated, fmt.Sprint("/", i), nil)
		}
	}
	if table.Add("w", "/next", Data); weighed != 1+paths/placesPerUnit {
		t.Errorf("the table weighs %d", weighed)
	}
	if table.Forget("w"); table.cost != 0 {
		t.Errorf("an empty table weighs %d", table.cost)
	}
}

func TestTheSummaryVisitsNoWatch(t *testing.T) {
	var table Table[int]
	table.Add(1, "/a", Data)
	if table.byPath, table.byWatcher = nil, nil; table.Summary() != (Summary{1, 1, 1}) || table.Len() != 1 {
		t.Errorf("without its watches, it has %+v", table.Summary())
	}
}

func BenchmarkEventThatFiresNoneOfManyWatches(b *testing.B) {
	for _, watchers := range []int{1, 5000} {
		b.Run(fmt.Sprint(watchers), func(b *testing.B) {
			var table Table[int]
			for w := range watchers {
				table.Add(w, "/a", Data)
			}
			for b.Loop() {
				table.Fire(proto.NodeChildrenChanged, "/a", nil)
			}
		})
	}
}
