package console

import (
	"sync"
	"time"
)

// cache shares one costly reading among all viewers, however often they ask.
type cache[T any] struct {
	mu      sync.Mutex
	value   T
	expires time.Time
}

// get calls read, with the value that has expired, for a new one and its time to live.
func (c *cache[T]) get(read func(stale T) (T, time.Duration)) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !time.Now().Before(c.expires) {
		value, ttl := read(c.value)
		c.value, c.expires = value, time.Now().Add(ttl)
	}
	return c.value
}
