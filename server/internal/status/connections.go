package status

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/port"
)

var opNames = map[proto.Op]string{
	proto.OpCreateSession: "SESS", proto.OpCloseSession: "CLOS", proto.OpPing: "PING", proto.OpSync: "SYNC", proto.OpWhoAmI: "HOMI",
	proto.OpCreate: "CREA", proto.OpCreate2: "CREA", proto.OpCreateContainer: "CREA", proto.OpCreateTTL: "CREA",
	proto.OpDelete: "DELE", proto.OpDeleteContainer: "DELE", proto.OpSetData: "SETD", proto.OpSetACL: "SETA",
	proto.OpCheck: "CHEC", proto.OpMulti: "MULT", proto.OpMultiRead: "MLTR", proto.OpReconfig: "RECO",
	proto.OpExists: "EXIS", proto.OpGetData: "GETD", proto.OpGetACL: "GETA", proto.OpGetChildren: "GETC", proto.OpGetChildren2: "GETC",
	proto.OpGetAllChildrenNumber: "GETACN", proto.OpGetEphemerals: "GETE",
	proto.OpSetWatches: "SETW", proto.OpSetWatches2: "STW2", proto.OpAddWatch: "ADDW",
	proto.OpCheckWatches: "CHKW", proto.OpRemoveWatches: "REMW",
	proto.OpFilteredList: "GETC", proto.OpDetailedList: "GETC", proto.OpListRecursive: "GETC", proto.OpListPage: "GETC",
	proto.OpCreateIfNotExists: "CREA", proto.OpRemoveRecursive: "DELE", proto.OpTryRemove: "DELE",
	proto.OpCheckNotExists: "CHEC", proto.OpCheckStat: "CHEC",
}

// LastOperation returns Apache's name for what c was last answered.
func LastOperation(c port.Detail) string { return cmp.Or(opNames[c.Op], "NA") }

// Millis returns t in milliseconds since 1970, or 0 for never.
func Millis(t time.Time) int64 { return max(t.UnixMilli(), 0) }

// SocketAddress prints addr as Java does.
func SocketAddress(addr netip.AddrPort) string {
	if addr.Addr().Is6() {
		return fmt.Sprintf("[%s]:%d", auth.JavaAddr(addr.Addr()), addr.Port())
	}
	return addr.String()
}

func writeConnections(out io.Writer, conns []port.Detail, withSessions bool) {
	for _, c := range conns {
		fmt.Fprintf(out, " /%s[1](queued=%d,recved=%d,sent=%d", SocketAddress(c.Peer), c.Queued, c.Received, c.Sent)
		if withSessions && c.Session != 0 {
			writeSession(out, c)
		}
		fmt.Fprintln(out, ")")
	}
	fmt.Fprintln(out)
}

func writeSession(out io.Writer, c port.Detail) {
	fmt.Fprintf(out, ",sid=%s,lop=%s,est=%d,to=%d", zxid.Hex(c.Session), LastOperation(c), Millis(c.Established), c.Timeout.Milliseconds())
	if c.Xid >= 0 {
		fmt.Fprintf(out, ",lcxid=%#x", c.Xid)
	}
	least, mean, most := c.Latencies()
	fmt.Fprintf(out, ",lzxid=%s,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d",
		zxid.Hex(c.Zxid), Millis(c.Answered), c.Latency.Milliseconds(), least.Milliseconds(), mean.Milliseconds(), most.Milliseconds())
}
