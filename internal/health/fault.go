package health

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/objectstore"
)

// Fault is the kind of trouble that a server has with its bucket, or "" for none. Anyone
// may be told it, unlike a store's own error, which can name accounts, roles and keys.
type Fault string

// The faults that the code tells apart.
const (
	FaultAlarm    Fault = "alarm"
	FaultStalled  Fault = "stalled"
	faultNoAnswer Fault = "no_answer"
)

// faults is in the order in which errors are matched, since one that lacks a key is denied too.
var faults = []struct {
	Fault
	err     error
	problem string
}{
	{FaultAlarm, bucket.ErrAlarm, "the bucket holds another cluster's history, or another copy of this one's, so nothing is shipped; " +
		"correct bucket.url or set it to an empty prefix, and see ALARM in the log of the server that ships"},
	{"missing", objectstore.ErrNoBucket, "the bucket does not exist; create it, or correct bucket.url"},
	{"no_key", objectstore.ErrNoKey, "the bucket's key is missing or wrong; check bucket.age.keyFile, or the store's own key"},
	{"denied", objectstore.ErrDenied, "the store denies access; renew the credentials or widen their permissions, and run 'paddock bucket check'"},
	{"damaged", bucket.ErrDamaged, "the bucket is damaged; run 'paddock bucket verify'"},
	{faultNoAnswer, os.ErrDeadlineExceeded, "the store does not answer; check that it runs, the network, and bucket.endpoint"},
	{FaultStalled, nil, "nothing new is reaching the bucket; the log of the server that ships says why"},
}

// FaultOf classifies an error of a bucket's.
func FaultOf(err error) Fault {
	if err == nil {
		return ""
	}
	for _, f := range faults {
		if errors.Is(err, f.err) {
			return f.Fault
		}
	}
	if _, isNetwork := errors.AsType[*net.OpError](err); isNetwork || errors.Is(err, context.DeadlineExceeded) {
		return faultNoAnswer
	}
	return "other"
}

// Problem gives the cause and the remedy.
func (f Fault) Problem() string {
	for _, known := range faults {
		if known.Fault == f {
			return known.problem
		}
	}
	if f == "" {
		return ""
	}
	return "the store gives errors; the server's log has them, and 'paddock bucket check' tests it"
}
