package shell

import (
	"context"
	"net"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func (s *Shell) logInBySASL(conn *client.Conn, addr string) error {
	if s.SASL == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(addr) // It has been dialled.
	switch code, err := conn.LogIn(s.SASL.Begin("zookeeper/" + strings.ToLower(host))); {
	case err != nil:
		return failf(statusDenied, "SASL login to %s: %w", addr, err)
	case code != proto.OK:
		return failf(statusDenied, "%s refused the SASL login (%v); its log says why", addr, code)
	}
	return nil
}

func (s *Shell) sendCredential(ctx context.Context, c client.Credential, asksFeatures bool) error {
	var refused error
	err := s.link.Send(ctx, c.Request(), 0, func(reply client.Reply) error {
		refused = refusal(c.Request(), reply.Code)
		return refused
	})
	if err == nil && asksFeatures {
		err = s.link.AskFeatures(ctx)
	}
	if err == nil {
		err = s.link.Wait(ctx)
	}
	if refused != nil {
		s.Close() // The server ends it too.
	}
	return err
}

func (s *Shell) addAuth(*pflag.FlagSet) action {
	return func(ctx context.Context, args []string) error {
		credential, err := client.ParseCredential(args[0] + ":" + args[1])
		if err != nil {
			return failf(statusUsage, "usage: addauth digest user:password")
		}
		if err := s.connect(ctx); err != nil {
			return err
		}
		if err := s.sendCredential(ctx, credential, false); err != nil {
			return err
		}
		s.Credentials = append(s.Credentials, credential)
		return nil
	}
}

func (s *Shell) whoAmI(*pflag.FlagSet) action {
	return func(ctx context.Context, _ []string) error {
		return s.query(ctx, proto.Request{Op: proto.OpWhoAmI}, func(reply client.Reply) string {
			lines := []string{"Auth scheme: User"}
			for _, id := range reply.Identities {
				lines = append(lines, id.Scheme+": "+id.User)
			}
			return strings.Join(lines, "\n")
		})
	}
}
