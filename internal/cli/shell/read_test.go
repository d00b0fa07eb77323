package shell

import (
	"regexp"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/base/parse"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestStatOnATerminalHasTimesThatCanBePastedBack(t *testing.T) {
	const mtime = 1773500966535
	text := (&Shell{IsTerminal: true}).describeStat(client.Reply{Stat: proto.Stat{Mtime: mtime}})
	printed := regexp.MustCompile(`mtime = (.*)`).FindStringSubmatch(text)[1]
	if got, err := parse.Time(printed, time.Now().In(time.FixedZone("CST", 8*3600))); err != nil || got.UnixMilli() != mtime {
		t.Errorf("%s is read as %s, %v", printed, got, err)
	}
}
