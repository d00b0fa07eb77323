package console

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/paddock-zk/paddock/internal/base"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	// fullBytes of JSON end a list early, since a single name can be as long.
	fullBytes = 1 << 20
)

// list is the first few of many items. It never holds them all.
type list[T any] struct {
	Items []T `json:"items"`
	// More counts those that come after Items.
	More int `json:"more"`
	// Next is what to go on after, or empty on the last page.
	Next string `json:"next"`
	// Hidden counts those that the viewer may not see. It ignores every filter, which could otherwise spell them out.
	Hidden int `json:"hidden"`

	least *base.Least[T]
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

func newList[T any](r *request, order func(a, b T) int) (*list[T], error) {
	limit, err := r.limit()
	if err != nil {
		return nil, err
	}
	return listOf(limit, order), nil
}

func listOf[T any](limit int, order func(a, b T) int) *list[T] {
	return &list[T]{least: base.NewLeast(limit, order)}
}

func (l *list[T]) add(item T) { l.least.Add(item) }

// finish must follow the last add.
func (l *list[T]) finish(cursor func(T) string) *list[T] {
	first, more := l.least.Sorted()
	kept := 0
	for size := 0; kept < len(first) && size < fullBytes; kept++ {
		text, _ := json.Marshal(first[kept]) // A failure comes again when the list is sent.
		size += len(text)
	}
	l.Items, l.More = append([]T{}, first[:kept]...), l.More+more+len(first)-kept
	return l.withNext(cursor)
}

func (l *list[T]) withNext(cursor func(T) string) *list[T] {
	if l.More > 0 && len(l.Items) > 0 {
		l.Next = cursor(l.Items[len(l.Items)-1])
	}
	return l
}
