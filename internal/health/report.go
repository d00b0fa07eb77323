package health

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
)

const roleLeader = "leader"

// The roles that are not a server's own word for its mode.
const (
	roleDown    = "down"
	RoleWaiting = "waiting"
	roleUnknown = "unknown"
)

// Report is what a [Survey] found. Programs read its JSON, which leaves out what is unknown.
type Report struct {
	Members []Member `json:"members"`
	Bucket  *Bucket  `json:"bucket,omitempty"`
}

// Member is one server.
type Member struct {
	ID          *int64       `json:"id,omitempty"`
	Address     string       `json:"address,omitempty"`
	Role        string       `json:"role"`
	Zxid        *bucket.Zxid `json:"zxid,omitempty"`
	Lag         *int64       `json:"lag,omitempty"` // In transactions, behind the leader.
	Znodes      *int64       `json:"znodes,omitempty"`
	Connections *int64       `json:"connections,omitempty"`
	Version     string       `json:"version,omitempty"`
	Problem     string       `json:"problem,omitempty"`
	Console     string       `json:"console,omitempty"`
	IsDrained   bool         `json:"drained,omitempty"`

	duties *Duties
	bucket *Bucket // What it knows of shipping.
	// isSilent means that it is Paddock and serves, but answers neither a call nor mntr.
	isSilent bool
}

// Bucket is how far shipping has got.
type Bucket struct {
	State   string       `json:"state"`
	Zxid    *bucket.Zxid `json:"zxid,omitempty"`
	Lag     *int64       `json:"lag,omitempty"`
	LagMs   *int64       `json:"lagMs,omitempty"` // Since it last held all that was committed.
	Fault   Fault        `json:"fault,omitempty"`
	Problem string       `json:"problem,omitempty"`
	// IsStandby says that this is what a member that does not ship makes of the heartbeat.
	IsStandby bool `json:"standby,omitempty"`
}

func (b *Bucket) hasFailed() bool { return b.State == "failing" || b.State == "alarm" }

// Err returns nil if every member that can be asked takes writes, and shipping has not failed.
func (r Report) Err() error {
	ready, asked := 0, 0
	for _, m := range r.Members {
		if m.Role != roleUnknown {
			asked++
		}
		if m.Zxid != nil && m.Role != readOnly && !m.IsDrained {
			ready++
		}
	}
	switch b := r.Bucket; {
	case ready < asked || ready == 0:
		return fmt.Errorf("servers ready: %d of %d", ready, len(r.Members))
	case b != nil && b.hasFailed():
		return fmt.Errorf("the bucket's state is %q", b.State)
	}
	return nil
}

// Print writes a table, and below it, each problem.
func (r Report) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "ID\tADDRESS\tROLE\tZXID\tLAG\tZNODES\tCONNECTIONS\tVERSION")
	var problems []string
	for _, m := range r.Members {
		id := cell(m.ID)
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", id, text(m.Address), text(m.Role),
			cell(m.Zxid), cell(m.Lag), cell(m.Znodes), cell(m.Connections), text(m.Version))
		if m.Problem != "" {
			problems = append(problems, text(cmp.Or(m.Address, id))+": "+text(m.Problem))
		}
	}
	if b := r.Bucket; b != nil {
		lag := cell(b.Lag)
		if b.LagMs != nil {
			lag += fmt.Sprintf(" (%v)", time.Duration(*b.LagMs)*time.Millisecond)
		}
		fmt.Fprintf(w, "-\tbucket\t%s\t%s\t%s\t-\t-\t-\n", text(b.State), cell(b.Zxid), lag)
		if b.Problem != "" {
			problems = append(problems, "bucket: "+text(b.Problem))
		}
	}
	if problems != nil {
		fmt.Fprintf(w, "\n%s\n", strings.Join(problems, "\n"))
	}
	return w.Flush()
}

func text(s string) string { return base.PrintableName(cmp.Or(s, "-")) }

func cell[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}
