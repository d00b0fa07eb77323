package console

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/paddock-zk/paddock/internal/base"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	// fullBytes of JSON end a list early, since a single name can be as long.
	fullBytes = 1 << 20
)

// paging says which page of a list is wanted. A cursor stands just after the item that it names.
type paging struct {
	cursor string
	// isBackward asks for the page that ends at the cursor, and not the one that begins there.
	isBackward bool
	limit      int
}

// paging reads a list's cursor from either of two parts of the query.
func (r *request) paging(after, upTo string) (p paging, err error) {
	if p.cursor = r.query.Get(upTo); p.cursor != "" {
		p.isBackward = true
	} else {
		p.cursor = r.query.Get(after)
	}
	p.limit, err = r.limit()
	return p, err
}

// neighbours has the cursors at a page's two ends. One is empty where the list ends too.
type neighbours struct {
	Previous string `json:"previous"`
	Next     string `json:"next"`
}

// neighbours takes the cursor at the page's far end.
func (p paging) neighbours(far string) neighbours {
	if p.isBackward {
		return neighbours{far, p.cursor}
	}
	return neighbours{p.cursor, far}
}

// directed turns an order so that the items nearest to the cursor come first.
func directed[T any](p paging, order func(a, b T) int) func(a, b T) int {
	if p.isBackward {
		return func(a, b T) int { return order(b, a) }
	}
	return order
}

// list is one page of many items. It never holds them all.
type list[T any] struct {
	Items []T `json:"items"`
	neighbours
	// More counts those that come after Items.
	More int `json:"more"`
	// Hidden counts those that the viewer may not see. It ignores every filter, which could otherwise spell them out.
	Hidden int `json:"hidden"`

	page    paging
	at      T // What the cursor names.
	order   func(a, b T) int
	nearest *base.Least[T]
}

func (r *request) limit() (int, error) {
	text := r.query.Get("limit")
	if text == "" {
		return defaultLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxLimit {
		return 0, badRequest(fmt.Sprintf("limit must be a number from 1 to %d", maxLimit))
	}
	return limit, nil
}

// newList keeps one item more than its page holds, whose name is the cursor at a backward page's start.
func newList[T any](p paging, at T, order func(a, b T) int) *list[T] {
	return &list[T]{page: p, at: at, order: order, nearest: base.NewLeast(p.limit+1, directed(p, order))}
}

func (l *list[T]) add(item T) {
	isAfter := l.page.cursor == "" || l.order(item, l.at) > 0
	if isAfter {
		l.More++
	}
	if isAfter != l.page.isBackward {
		l.nearest.Add(item)
	}
}

// finish must follow the last add.
func (l *list[T]) finish(cursor func(T) string) *list[T] {
	nearest, _ := l.nearest.Sorted()
	kept := 0
	for size := 0; kept < min(len(nearest), l.page.limit) && size < fullBytes; kept++ {
		text, _ := json.Marshal(nearest[kept]) // A failure comes again when the list is sent.
		size += len(text)
	}
	var far string
	if l.Items = append([]T{}, nearest[:kept]...); l.page.isBackward {
		if slices.Reverse(l.Items); kept < len(nearest) {
			far = cursor(nearest[kept])
		}
	} else if l.More -= kept; kept > 0 {
		far = cursor(nearest[kept-1])
	}
	if l.neighbours = l.page.neighbours(far); l.More == 0 {
		l.Next = ""
	}
	return l
}
