package port

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// sessionKind is what a new connection asks for.
type sessionKind int

const (
	globalSession sessionKind = iota
	localSession
	resumedSession
)

// connectionThrottle limits how fast clients may ask for sessions, with a bucket of
// tokens. It can also shed load at random, as the BLUE algorithm does: the
// chance of a refusal rises while the bucket is empty, and falls while it is full.
// It is safe for concurrent use.
type connectionThrottle struct {
	cfg   config.ConnectionRate
	costs [3]int // By sessionKind.

	mu         sync.Mutex
	tokens     *rate.Limiter
	dropChance float64
	adjustedAt time.Time
}

// newConnectionThrottle returns a limit whose bucket is full.
func newConnectionThrottle(cfg config.ConnectionRate) *connectionThrottle {
	c := &connectionThrottle{cfg: cfg, costs: [3]int{1, 1, 1}, adjustedAt: time.Now()}
	if local := cfg.LocalWeight; cfg.Weighted {
		c.costs = [3]int{globalSession: max(cfg.GlobalWeight, local), localSession: local, resumedSession: max(cfg.RenewWeight, local)}
	}
	// The settings count global sessions.
	unit := c.costs[globalSession]
	c.tokens = rate.NewLimiter(rate.Limit(float64(unit*cfg.FillCount)/cfg.FillTime.Seconds()), unit*cfg.Tokens)
	return c
}

// allow reports whether a request may go on, and how many tokens the bucket then lacks.
func (c *connectionThrottle) allow(kind sessionKind) (deficit int, ok bool) {
	if c.cfg.Tokens == 0 {
		return 0, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now, cost := time.Now(), c.costs[kind]
	if c.cfg.Sheds && now.Sub(c.adjustedAt) > c.cfg.FreezeTime {
		c.adjust(now, cost)
	}
	ok = rand.Float64() >= c.dropChance && c.tokens.AllowN(now, cost)
	return c.deficit(now), ok
}

func (c *connectionThrottle) deficit(now time.Time) int {
	return c.tokens.Burst() - int(c.tokens.TokensAt(now))
}

func (c *connectionThrottle) adjust(now time.Time, cost int) {
	c.adjustedAt = now
	switch size, deficit := c.tokens.Burst(), c.deficit(now); {
	case size-deficit < cost:
		c.dropChance = min(c.dropChance+c.cfg.DropIncrease, 1)
	case float64(deficit) <= math.Round(float64(size)*c.cfg.DecreaseRatio):
		c.dropChance = max(c.dropChance-c.cfg.DropDecrease, 0)
	}
}

// dropProbability returns the share of requests that are refused at random.
func (c *connectionThrottle) dropProbability() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dropChance
}

// admit reports whether the limit on new connections lets a client ask for its session.
func (p *Port) admit(hello proto.ConnectRequest) bool {
	kind := globalSession
	if hello.Session != 0 {
		kind = resumedSession
	} else if p.cfg.Modes.LocalSessions {
		kind = localSession
	}
	deficit, ok := p.throttle.allow(kind)
	if !ok {
		p.metrics.ConnectionsRejected.Add(1)
		p.throttleWarning.Do(func() {
			p.log.Warn("refusing clients that connect too fast; if they should all get in, raise connection_throttle_tokens " +
				"or connection_throttle_fill_count")
		})
		return false
	}
	p.metrics.ConnectionRequests.Add(1)
	p.metrics.TokenDeficit.Observe(deficit)
	if kind == resumedSession {
		p.metrics.ConnectionsResumed.Add(1)
	}
	return true
}
