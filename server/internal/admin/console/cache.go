package console

import (
	"sync"
	"time"
)

// cache shares one costly reading among all viewers, however often they ask.
type cache[T any] struct {
	mu      sync.Mutex
	key     any
	value   T
	expires time.Time
}

// get calls read, with the value that has expired, for a new one and its time to live.
// A value also expires when the key changes, which stands for what it is known to depend on.
func (c *cache[T]) get(key any, read func(stale T) (T, time.Duration)) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key != c.key || !time.Now().Before(c.expires) {
		value, ttl := read(c.value)
		c.key, c.value, c.expires = key, value, time.Now().Add(ttl)
	}
	return c.value
}
