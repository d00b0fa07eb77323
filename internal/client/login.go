package client

import (
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/sasl"
)

// LogIn runs a SASL exchange, and returns the code of the server's last reply.
func (c *Conn) LogIn(exchange sasl.Exchange) (proto.Code, error) {
	var reply Reply
	for {
		token, done, err := exchange.Step(reply.Data)
		if err != nil || done && token == nil {
			return reply.Code, err
		}
		if reply, err = c.Do(proto.Request{Op: proto.OpSASL, Data: token}); err != nil || done || reply.Code != proto.OK {
			return reply.Code, err
		}
	}
}
