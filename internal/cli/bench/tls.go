package bench

import (
	"errors"
	"net"
	"os"
	"time"
)

// runTLS takes turns to send and to receive, so large requests must not be mixed with large replies.
func (c *conn) runTLS(socket net.Conn) error {
	for {
		if c.schedule.every == 0 {
			for c.compose(time.Since(c.start)); len(c.out) > 0; c.compose(time.Since(c.start)) {
				if err := c.flush(); err != nil {
					return err
				}
			}
		}
		if err := c.receiveRecords(socket); err != nil {
			return err
		}
	}
}

// receiveRecords waits for one record, and then takes those that came with it. A server
// that puts each reply in a record of its own would otherwise get no batches.
func (c *conn) receiveRecords(socket net.Conn) error {
	for deadline, isFirst := time.Now().Add(serverTimeout), true; ; deadline, isFirst = c.start, false {
		if err := socket.SetReadDeadline(deadline); err != nil {
			return err
		}
		if _, err := c.fill(socket.Read); errors.Is(err, os.ErrDeadlineExceeded) && !isFirst {
			return nil
		} else if err != nil {
			return err
		}
		if err := c.countReplies(time.Since(c.start)); err != nil {
			return err
		}
	}
}
