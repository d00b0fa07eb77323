package base

import "sync"

// LongMutex is a mutex that may be held while its holder waits for a timer or the network. A
// goroutine that waits for a [sync.Mutex] stops the clock of package synctest, and with it the holder.
type LongMutex struct {
	mu       sync.Mutex
	released sync.Cond
	isHeld   bool
}

// Lock is [sync.Mutex.Lock].
func (m *LongMutex) Lock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.released.L == nil {
		m.released.L = &m.mu
	}
	for m.isHeld {
		m.released.Wait()
	}
	m.isHeld = true
}

// TryLock is [sync.Mutex.TryLock].
func (m *LongMutex) TryLock() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	wasFree := !m.isHeld
	m.isHeld = true
	return wasFree
}

// Unlock is [sync.Mutex.Unlock].
func (m *LongMutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isHeld = false
	m.released.Signal()
}
