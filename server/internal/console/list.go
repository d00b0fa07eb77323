package console

import (
	"fmt"
	"slices"
	"strconv"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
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
	if text := r.http.FormValue("limit"); text != "" {
		var err error
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > maxLimit {
			return nil, badRequest(fmt.Sprintf("limit must be a number from 1 to %d", maxLimit))
		}
	}
	return &list[T]{Items: []T{}, limit: limit, order: order}, nil
}

func (l *list[T]) add(item T) {
	if l.Items = append(l.Items, item); len(l.Items) == 2*l.limit {
		l.trim()
	}
}

// trim must follow the last add.
func (l *list[T]) trim() *list[T] {
	slices.SortFunc(l.Items, l.order)
	kept := min(len(l.Items), l.limit)
	l.Items, l.More = l.Items[:kept], l.More+len(l.Items)-kept
	return l
}
