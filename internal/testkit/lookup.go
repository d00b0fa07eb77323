package testkit

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
)

// DuringLookUp starts lookUp, and calls meanwhile once that waits for the DNS. The
// look-up then fails, and no query leaves the process. The test must not be parallel.
func DuringLookUp(t testing.TB, lookUp, meanwhile func()) {
	t.Helper()
	asked, answered := make(chan struct{}), make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	defer func(usual *net.Resolver) { net.DefaultResolver = usual }(net.DefaultResolver)
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		noteAsked()
		<-answered
		return nil, errors.New("this test has no DNS")
	}}
	var looking sync.WaitGroup
	looking.Go(lookUp)
	defer looking.Wait()
	defer close(answered)
	AwaitReturn(t, "a look-up's start", func() { <-asked })
	AwaitReturn(t, "a call during a look-up", meanwhile)
}
