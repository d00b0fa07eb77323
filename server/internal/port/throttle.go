package port

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/config"
)

// sessionKind is what a new connection asks for.
type sessionKind int

// Kinds of session.
const (
	GlobalSession sessionKind = iota
	LocalSession
	ResumedSession
)

// connectionThrottle limits how fast clients may ask for sessions, with a bucket of
// tokens. It can also shed load at random, as the BLUE algorithm does: the
// chance of a refusal rises while the bucket is empty, and falls while it is full.
// It is safe for concurrent use.
type connectionThrottle struct {
	cfg    config.ConnectionRate
	prices [3]int // By SessionKind.

	mu         sync.Mutex
	tokens     *rate.Limiter
	dropChance float64
	adjustedAt time.Time
}

// newConnectionThrottle returns a limit whose bucket is full.
func newConnectionThrottle(cfg config.ConnectionRate) *connectionThrottle {
	c := &connectionThrottle{cfg: cfg, prices: [3]int{1, 1, 1}, adjustedAt: time.Now()}
	if local := cfg.LocalWeight; cfg.Weighted {
		c.prices = [3]int{GlobalSession: max(cfg.GlobalWeight, local), LocalSession: local, ResumedSession: max(cfg.RenewWeight, local)}
	}
	// The settings count global sessions.
	unit := c.prices[GlobalSession]
	c.tokens = rate.NewLimiter(rate.Limit(float64(unit*cfg.FillCount)/cfg.FillTime.Seconds()), unit*cfg.Tokens)
	return c
}

// Admit reports whether a request may go on, and how many tokens the bucket then lacks.
func (c *connectionThrottle) Admit(kind sessionKind) (deficit int, ok bool) {
	if c.cfg.Tokens == 0 {
		return 0, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now, price := time.Now(), c.prices[kind]
	if c.cfg.Sheds && now.Sub(c.adjustedAt) > c.cfg.FreezeTime {
		c.adjust(now, price)
	}
	ok = rand.Float64() >= c.dropChance && c.tokens.AllowN(now, price)
	return c.deficit(now), ok
}

func (c *connectionThrottle) deficit(now time.Time) int {
	return c.tokens.Burst() - int(c.tokens.TokensAt(now))
}

func (c *connectionThrottle) adjust(now time.Time, price int) {
	c.adjustedAt = now
	switch size, deficit := c.tokens.Burst(), c.deficit(now); {
	case size-deficit < price:
		c.dropChance = min(c.dropChance+c.cfg.DropIncrease, 1)
	case float64(deficit) <= math.Round(float64(size)*c.cfg.DecreaseRatio):
		c.dropChance = max(c.dropChance-c.cfg.DropDecrease, 0)
	}
}

// DropChance returns the share of requests that are refused at random.
func (c *connectionThrottle) DropChance() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dropChance
}
