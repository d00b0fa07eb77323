package client

import (
	"io"
	"net"
	"time"
)

// Word sends a four-letter word, such as "srvr", and returns the answer.
func Word(addr, word string) (string, error) {
	socket, err := net.DialTimeout("tcp", addr, defaultTimeout)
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
