package client

import (
	"context"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// offer is what a server has beyond Apache's opcodes. It must be known before one is
// sent, since a server hangs up on an opcode that it lacks.
type offer struct {
	isKnown, hasPages bool
	needsLogin        bool // The server has refused the question, and hung up.
	features          proto.Features
}

var featuresRequest = proto.Request{Op: proto.OpGetData, Path: proto.FeaturesPath}

func offerOf(reply Reply) offer {
	o := offer{isKnown: true, needsLogin: reply.Code == proto.AuthRequired}
	if reply.Code == proto.OK && reply.Stat.Czxid == 0 { // On Apache, any client can create a znode there.
		o.hasPages, o.features = true, proto.FeaturesOf(reply.Data)
	}
	return o
}

// AskFeatures queues the question for [Pipeline.Features], so that it shares a round trip with other requests.
func (p *Pipeline) AskFeatures(ctx context.Context) error {
	return p.Send(ctx, featuresRequest, 0, func(reply Reply) error {
		p.conn.offer = offerOf(reply)
		return nil
	})
}

// Features returns the extensions that the server had when it was last asked.
func (p *Pipeline) Features() proto.Features { return p.conn.offer.features }

// hasPages asks the server, unless that has been done. The caller is about to list path.
func (p *Pipeline) hasPages(ctx context.Context, path string) (_ bool, err error) {
	if !p.conn.offer.isKnown {
		if err = p.AskFeatures(ctx); err == nil {
			err = p.Wait(ctx)
		}
	}
	if err == nil && p.conn.offer.needsLogin {
		err = &RefusedError{path, proto.AuthRequired}
	}
	return p.conn.offer.hasPages, err
}
