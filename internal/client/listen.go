package client

import "github.com/paddock-zk/paddock/internal/proto"

// Listen passes on replies and events as they come, until the connection fails.
// It takes the place of every other way to receive.
func (c *Conn) Listen(onReply func(Reply), onEvent func(Event)) error {
	for {
		header, body, err := c.readMessage()
		if err != nil {
			return err
		}
		if header.Xid == proto.XidEvent {
			event, err := decodeEvent(header, body)
			if err != nil {
				return err
			}
			onEvent(event)
			continue
		}
		op, err := c.settle(header.Xid)
		if err != nil {
			return err
		}
		reply, err := decodeReply(op, header, body)
		if err != nil {
			return err
		}
		onReply(reply)
	}
}
