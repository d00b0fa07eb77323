package console

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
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
	// Hidden counts those that the viewer may not see. It ignores every filter, which could otherwise spell them out.
	Hidden int `json:"hidden"`

	limit int
	order func(a, b T) int
}

func newList[T any](r *request, order func(a, b T) int) (*list[T], error) {
	limit := defaultLimit
	if text := r.query.Get("limit"); text != "" {
		var err error
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > maxLimit {
			return nil, badRequest(fmt.Sprintf("limit must be a number from 1 to %d", maxLimit))
		}
	}
	return &list[T]{Items: []T{}, limit: limit, order: order}, nil
}

func (l *list[T]) add(item T) {
	if l.Items = append(l.Items, item); len(l.Items) == 2*l.limit {
		slices.SortFunc(l.Items, l.order)
		l.keep(l.limit)
	}
}

// finish must follow the last add.
func (l *list[T]) finish() *list[T] {
	slices.SortFunc(l.Items, l.order)
	kept := 0
	for size := 0; kept < min(len(l.Items), l.limit) && size < fullBytes; kept++ {
		text, _ := json.Marshal(l.Items[kept]) // A failure comes again when the list is sent.
		size += len(text)
	}
	l.keep(kept)
	return l
}

func (l *list[T]) keep(first int) { l.Items, l.More = l.Items[:first], l.More+len(l.Items)-first }
