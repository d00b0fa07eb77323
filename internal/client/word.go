package client

import (
	"cmp"
	"context"
	"io"
)

// Word is [Dialer.Ask] with a fixed time limit.
func (d Dialer) Word(addr, word string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), defaultTimeout)
	defer cancel()
	return d.Ask(ctx, addr, word)
}

// Ask sends a four-letter word, such as "srvr", and returns the answer.
func (d Dialer) Ask(ctx context.Context, addr, word string) (string, error) {
	socket, err := d.connect(ctx, addr)
	if err != nil {
		return "", err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	var answer []byte
	if _, err = io.WriteString(socket, word); err == nil {
		answer, err = io.ReadAll(io.LimitReader(socket, maxFrameSize))
	}
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	return string(answer), err
}
