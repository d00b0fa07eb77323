//go:build interop

package speed

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func (c *cluster) isProfiled() bool { return *profileDir != "" && c.kind == rig.Paddock }

// timed returns the seconds that work takes. If asked, it profiles each server meanwhile.
func (c *cluster) timed(name string, work func()) float64 {
	var saves []func()
	if c.isProfiled() {
		must(c.b, os.MkdirAll(*profileDir, 0o750))
		for i, s := range c.servers {
			file := filepath.Join(*profileDir, name)
			if c.ensemble != nil {
				status, err := c.ensemble.Members[i].Status()
				must(c.b, err)
				file += "-" + status.Mode
			}
			saveCPU := c.askForProfile(s, "profile?seconds=300", file+".cpu")
			saves = append(saves, saveCPU, func() { c.askForProfile(s, "heap", file+".heap")() })
		}
	}
	began := time.Now()
	work()
	took := time.Since(began)
	for _, save := range saves {
		save()
	}
	return took.Seconds()
}

// askForProfile sends its request on a bare socket, because closing the sending
// half ends a recording early, and leaves the other half for the answer.
func (c *cluster) askForProfile(s *rig.Server, query, file string) (save func()) {
	socket, err := net.Dial("tcp", "127.0.0.1:"+s.Settings["pprof.httpPort"])
	must(c.b, err)
	_, err = fmt.Fprintf(socket, "GET /debug/pprof/%s HTTP/1.0\r\nHost: %s\r\n\r\n", query, socket.RemoteAddr())
	must(c.b, err)
	return func() {
		defer socket.Close()
		must(c.b, socket.(*net.TCPConn).CloseWrite())
		must(c.b, socket.SetDeadline(time.Now().Add(testkit.Patience)))
		response, err := http.ReadResponse(bufio.NewReader(socket), nil)
		must(c.b, err)
		defer response.Body.Close()
		must(c.b, os.WriteFile(file, c.bodyOf(response), 0o600))
	}
}

func (c *cluster) bodyOf(response *http.Response) []byte {
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		c.b.Fatalf("the server answered %s, %q: %v", response.Status, body, err)
	}
	return body
}
