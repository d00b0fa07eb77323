package admin

import (
	"log/slog"
	"strings"
	"syscall"
)

// errorLog takes net/http's error messages. It drops those about a caller that hangs
// up before a TLS handshake, as a health check does. Only their text tells them apart.
type errorLog struct{ log *slog.Logger }

func (l errorLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	isHangUp := strings.HasSuffix(text, ": EOF") || strings.HasSuffix(text, syscall.ECONNRESET.Error())
	if !isHangUp || !strings.HasPrefix(text, "http: TLS handshake error") {
		l.log.Info(text)
	}
	return len(line), nil
}
