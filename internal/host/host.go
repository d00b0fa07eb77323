// Package host lets the simulator, or the shell, start a server on a machine of its own making, with no trace in the public API.
package host

import (
	"context"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vnet"
)

// Host is what a server runs on.
type Host struct {
	Disk    vfs.Disk
	Network vnet.Network
}

type key struct{}

// With returns a context under which a server starts on h.
func With(ctx context.Context, h Host) context.Context { return context.WithValue(ctx, key{}, h) }

// From returns the host that ctx names, or else the real one.
func From(ctx context.Context) Host {
	if h, ok := ctx.Value(key{}).(Host); ok {
		return h
	}
	return Host{Disk: vfs.OS}
}
