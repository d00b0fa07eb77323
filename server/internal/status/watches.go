package status

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// Watches holds each session's watched paths.
type Watches map[int64][]string

// ByPath yields each path and its watchers, both in order.
func (w Watches) ByPath() iter.Seq2[string, []int64] {
	return func(yield func(string, []int64) bool) {
		all := w.sorted()
		var sessions []int64
		for i, watch := range all {
			if sessions = append(sessions, watch.session); i+1 < len(all) && all[i+1].path == watch.path {
				continue
			}
			if !yield(watch.path, sessions) {
				return
			}
			sessions = nil
		}
	}
}

type sessionWatch struct {
	path    string
	session int64
}

func (w Watches) sorted() []sessionWatch {
	count := 0
	for _, paths := range w {
		count += len(paths)
	}
	all := make([]sessionWatch, 0, count)
	for session, paths := range w {
		for _, path := range paths {
			all = append(all, sessionWatch{path, session})
		}
	}
	slices.SortFunc(all, func(a, b sessionWatch) int {
		return cmp.Or(strings.Compare(a.path, b.path), cmp.Compare(a.session, b.session))
	})
	return all
}

func (w Watches) writeByPath(out io.Writer) {
	for path, sessions := range w.ByPath() {
		fmt.Fprintln(out, oneLine(path))
		for _, id := range sessions {
			fmt.Fprintf(out, "\t%s\n", zxid.Hex(id))
		}
	}
}

func writePathsBySession[Path any](out io.Writer, paths map[int64][]Path, afterID string) {
	for _, id := range slices.Sorted(maps.Keys(paths)) {
		fmt.Fprintln(out, zxid.Hex(id)+afterID)
		for _, path := range paths[id] {
			fmt.Fprintf(out, "\t%s\n", oneLine(fmt.Sprint(path)))
		}
	}
}

// hiddenNote is the last line of a list that lacks some paths.
func hiddenNote(hidden int) string {
	if hidden == 0 {
		return ""
	}
	return fmt.Sprintf("Hidden paths: %d. A superuser sees them on the admin server.\n", hidden)
}

// oneLine quotes a path that could forge a line or steer a terminal: a client may watch any text.
func oneLine(path string) string {
	if quoted := strconv.Quote(path); !strings.HasPrefix(path, "/") || quoted[1:len(quoted)-1] != path {
		return quoted
	}
	return path
}
