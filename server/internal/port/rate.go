package port

import "github.com/paddock-zk/paddock/internal/zk/proto"

// admit reports whether the limit on new connections lets a client ask for its session.
func (p *Port) admit(hello proto.Hello) bool {
	kind := GlobalSession
	if hello.Session != 0 {
		kind = ResumedSession
	} else if p.cfg.Modes.LocalSessions {
		kind = LocalSession
	}
	deficit, ok := p.rate.Admit(kind)
	if !ok {
		p.metrics.ConnectionsRejected.Add(1)
		p.rateWarning.Do(func() {
			p.log.Warn("refusing clients that connect too fast; if they should all get in, raise connection_throttle_tokens " +
				"or connection_throttle_fill_count")
		})
		return false
	}
	p.metrics.ConnectionRequests.Add(1)
	p.metrics.TokenDeficit.Observe(deficit)
	if kind == ResumedSession {
		p.metrics.ConnectionsResumed.Add(1)
	}
	return true
}
