package client

import (
	"context"
	"io"
	"time"
)

// Word sends a four-letter word, such as "srvr", and returns the answer.
func (d Dialer) Word(addr, word string) (string, error) {
	socket, err := d.connect(context.Background(), addr)
	if err != nil {
		return "", err
	}
	defer socket.Close()
	if err := socket.SetDeadline(time.Now().Add(defaultTimeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(socket, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(socket)
	return string(answer), err
}
