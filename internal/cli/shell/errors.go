package shell

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Exit statuses. Any other failure is 1.
const (
	statusUsage      = 2
	statusConnection = 3
	statusNoNode     = 4
	statusConflict   = 5
	statusDenied     = 6
	statusNoCommand  = 127
)

// failure is an error with an exit status.
type failure struct {
	error
	status int
}

func (f failure) Unwrap() error { return f.error }

// ExitStatus is what the process ends with.
func (f failure) ExitStatus() int { return f.status }

func failf(status int, format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), status}
}

// BadUsage gives err the exit status of a mistake in a command.
func BadUsage(err error) error { return failure{err, statusUsage} }

func hasStatus(err error, status int) bool {
	f, ok := errors.AsType[failure](err)
	return ok && f.status == status
}

var refusals = map[proto.Code]struct {
	status int
	text   string
}{
	proto.NoNode:                  {statusNoNode, "no such znode"},
	proto.NodeExists:              {statusConflict, "the znode exists"},
	proto.NotEmpty:                {statusConflict, "the znode has children; deleteall removes them too"},
	proto.BadVersion:              {statusConflict, "its version is not the one given"},
	proto.NoAuth:                  {statusDenied, "permission denied; log in with addauth, --auth or --sasl"},
	proto.AuthFailed:              {statusDenied, "the server refused the credential"},
	proto.AuthRequired:            {statusDenied, "the server requires a login; give --auth or --sasl"},
	proto.InvalidACL:              {1, "the server refused the ACL; the scheme auth needs a login first"},
	proto.NoChildrenForEphemerals: {1, "an ephemeral znode can have no children"},
	proto.NotReadOnly:             {1, "the server serves only reads: it has no quorum, is a replica, or shows the past"},
	proto.NoWatcher:               {1, "this session has no such watch"},
	proto.QuotaExceeded:           {1, "a hard quota is used up; see listquota"},
	proto.ReconfigDisabled:        {1, "the servers need reconfigEnabled=true"},
	proto.Unimplemented:           {1, "the server does not offer this; a TTL needs extendedTypesEnabled=true"},
}

// refusal returns nil for OK.
func refusal(req proto.Request, code proto.Code) error {
	if code == proto.OK {
		return nil
	}
	r, ok := refusals[code]
	if !ok {
		r.status, r.text = 1, "the server refused"
	}
	if code == proto.NoNode && req.Op.IsCreate() {
		r.text = "its parent does not exist"
	}
	if code == proto.BadArguments && req.Op.IsCreate() {
		r.text = "the name has a character that ZooKeeper forbids, such as an emoji, or the TTL is out of range"
	}
	if req.Path != "" {
		r.text = base.PrintableName(req.Path) + ": " + r.text
	}
	return failf(r.status, "%s (%v)", r.text, code)
}

// refusalUnless returns the refusal of req, or of a part of it, unless its code is allowed.
func refusalUnless(req proto.Request, reply client.Reply, allowed ...proto.Code) error {
	if req, code := reply.Refusal(req); !slices.Contains(allowed, code) {
		return refusal(req, code)
	}
	return nil
}
