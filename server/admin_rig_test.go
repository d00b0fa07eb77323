package server_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const superDigestKey, asSuperUser = "DigestAuthenticationProvider.superDigest", "digest root:pw"

func withAdmin(extra settings) settings {
	all := settings{
		"admin.serverPort": "0", "admin.serverAddress": "127.0.0.1", "admin.rateLimiterIntervalInMS": "0",
		superDigestKey: adminDigest("root", "pw"),
	}
	maps.Copy(all, extra)
	return all
}

// adminReply is the answer to a request, or why there is none.
type adminReply struct {
	t      *testing.T
	err    error
	status int
	header http.Header
	body   []byte
}

// ask posts body, or with nil, gets. Headers come as name and value in turn.
func ask(t *testing.T, via *http.Transport, url string, body []byte, headers ...string) adminReply {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	if err != nil {
		return adminReply{t: t, err: err}
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	defer via.CloseIdleConnections()
	response, err := via.RoundTrip(req)
	if err != nil {
		return adminReply{t: t, err: err}
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return adminReply{t, err, response.StatusCode, response.Header, body}
}

func (m *machine) ask(command string, body []byte, headers ...string) adminReply {
	return ask(m.t, &http.Transport{}, "http://"+m.AdminAddr()+"/commands/"+command, body, headers...)
}

func (r adminReply) want(status int) adminReply {
	r.t.Helper()
	if r.err != nil || r.status != status {
		r.t.Fatalf("got %d (%v), want %d: %.500q", r.status, r.err, status, r.body)
	}
	return r
}

// at returns, as text, the value that a path of keys and indexes leads to.
func (r adminReply) at(path ...any) string {
	r.t.Helper()
	var value any
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		r.t.Fatalf("%v (%v) in %.500q", err, r.err, r.body)
	}
	for _, step := range path {
		if i, ok := step.(int); ok {
			value = value.([]any)[i]
		} else {
			value = value.(map[string]any)[step.(string)]
		}
	}
	return fmt.Sprint(value)
}

func (r adminReply) shows(want any, path ...any) {
	r.t.Helper()
	if got := r.at(path...); got != fmt.Sprint(want) {
		r.t.Errorf("%v is %s, want %v, in %.2000s", path, got, want, r.body)
	}
}

func (m *machine) download() []byte {
	m.t.Helper()
	return m.ask("snapshot", nil, "Authorization", asSuperUser).want(http.StatusOK).body
}

func (m *machine) upload(snapshot []byte) adminReply {
	return m.ask("restore", snapshot, "Authorization", asSuperUser)
}

func (s session) guardRoot(entries ...acl.Entry) {
	s.t.Helper()
	s.do(proto.Request{Op: proto.OpSetACL, Path: "/", ACL: entries, Version: -1})
}
