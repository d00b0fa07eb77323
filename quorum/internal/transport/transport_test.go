package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheFirstAddressToAnswerWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, lateEnd := net.Pipe()
		good, _ := net.Pipe()
		dial := func(ctx context.Context, addr string) (net.Conn, error) {
			switch addr {
			case "good":
				return good, nil
			case "late":
				<-ctx.Done()
				return late, nil
			}
			return nil, errors.New(addr + " refuses")
		}
		began := time.Now()
		conn, addr, err := race(t.Context(), []string{"a", "late", "b", "good"}, dial)
		if took := time.Since(began); conn != good || addr != "good" || err != nil || took != headStart {
			t.Errorf("got %v, %v after %v, want the good one after %v", conn, err, took, headStart)
		}
		if _, err := lateEnd.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the late connection is left open: %v", err)
		}
		if _, _, err := race(t.Context(), []string{"a", "b"}, dial); err == nil || strings.Count(err.Error(), "refuses") != 2 {
			t.Errorf("got %v, want both causes", err)
		}
	})
}
