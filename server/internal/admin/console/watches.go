package console

import (
	"cmp"
	"encoding/json"
	"iter"
	"strings"

	"github.com/paddock-zk/paddock/server/internal/watch"
)

type watchedPath struct {
	Path     string     `json:"path"`
	Kinds    watchKinds `json:"kinds"`
	Sessions int        `json:"sessions,omitempty"` // Not in one session's own list.
}

// watchKinds is written as a list of names.
type watchKinds watch.Kinds

func (k watchKinds) MarshalJSON() ([]byte, error) {
	var names []string
	for kind, name := range []string{watch.Data: "data", watch.Children: "children", watch.Persistent: "persistent", watch.Recursive: "recursive"} {
		if name != "" && int(k)&kind != 0 {
			names = append(names, name)
		}
	}
	return json.Marshal(names)
}

func (r *request) watches() (any, error) { return r.listWatched(r.serving.Watched()) }

// listWatched puts the most watched first.
func (r *request) listWatched(all iter.Seq[watch.Watched]) (*list[watchedPath], error) {
	found, err := newList(r, func(a, b watchedPath) int {
		return cmp.Or(cmp.Compare(b.Sessions, a.Sessions), strings.Compare(a.Path, b.Path))
	})
	if err != nil {
		return nil, err
	}
	prefix, visible := r.query.Get("prefix"), r.serving.VisibleTo(r.who)
	for w := range all {
		if visible.HidesPath(w.Path) {
			found.Hidden++
		} else if strings.HasPrefix(w.Path, prefix) {
			found.add(watchedPath{w.Path, watchKinds(w.Kinds), w.Watchers})
		}
	}
	return found.finish(), nil
}
