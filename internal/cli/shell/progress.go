package shell

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
)

const progressInterval = 250 * time.Millisecond

// progress counts a stage's znodes on one line of a terminal, and erases that at
// its end. A short stage shows nothing.
type progress struct {
	out     io.Writer // Nil if there is no terminal.
	now     func() time.Time
	stage   string
	total   int // 0 if it is unknown.
	done    int
	due     time.Time
	isShown bool
}

func (s *Shell) beginStage(stage string, total int) *progress {
	p := &progress{out: s.Progress, now: s.now, stage: stage, total: total}
	if p.now == nil {
		p.now = time.Now
	}
	p.due = p.now().Add(progressInterval)
	return p
}

// beginPrinting is for a stage that prints as it goes, which on a terminal is progress enough.
func (s *Shell) beginPrinting(stage string) *progress {
	p := s.beginStage(stage, 0)
	if s.IsTerminal {
		p.out = nil
	}
	return p
}

func (p *progress) add(znodes int) {
	if p.done += znodes; p.out == nil || p.now().Before(p.due) {
		return
	}
	p.due, p.isShown = p.now().Add(progressInterval), true
	count := humanize.Comma(int64(p.done))
	if p.total >= p.done {
		count += " of " + humanize.Comma(int64(p.total))
	}
	fmt.Fprintf(p.out, "%s %s znodes\x1b[K\r", p.stage, count)
}

func (p *progress) end() {
	if p.isShown {
		fmt.Fprint(p.out, "\x1b[K")
	}
}
