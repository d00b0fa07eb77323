//go:build interop

package integration

import (
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// expectRefusal sends hellos that both sides must refuse, and waits until they hang up. While
// Apache closes a refused connection, it can lose track of the session's next one.
func (r *differentialRun) expectRefusal(hellos [2]proto.ConnectRequest, isRefusal func(answer []byte) bool) {
	for i, side := range r.sides {
		answer, err := client.FourLetterWord(side.addr, string(hellos[i].AppendFrame(nil))) // It reads until the hang-up.
		if err != nil || !isRefusal([]byte(answer)) {
			r.fatalf("%s met %+v with %x, %v", sideNames[i], hellos[i], answer, err)
		}
	}
}

func hangsUp(answer []byte) bool { return len(answer) == 0 }

func saysExpired(answer []byte) bool {
	welcome, err := proto.DecodeConnectResponse(jute.NewReader(answer).Buffer())
	return err == nil && welcome.TimeoutMs <= 0
}
