// Package health asks servers how they are: one for a probe, or a whole ensemble for an operator.
package health

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

// ErrNotReady means that a server runs, but takes no writes.
var ErrNotReady = errors.New("not ready")

// DrainedField is the last line of srvr, as "Drained: true", on a member that takes no clients. Others have no such line.
const DrainedField = "Drained"

const (
	drained    = "it is drained, and takes no clients until 'paddock drain ID --undo' or a restart"
	notServing = "not currently serving requests"
	readOnly   = "read-only"
)

// AskClientPort returns nil if the server takes writes. It needs only the four-letter
// word srvr, which Apache always allows too.
func AskClientPort(ctx context.Context, dialer client.Dialer, addr string) error {
	switch srvr, err := askSrvr(ctx, dialer, addr); {
	case err != nil:
		return err
	case srvr[DrainedField] != "":
		return fmt.Errorf("%w: %s", ErrNotReady, drained)
	case srvr["Mode"] == readOnly:
		return fmt.Errorf("%w: it has no quorum, and serves only reads", ErrNotReady)
	case srvr["Mode"] != "":
		return nil
	}
	if reason := askMntr(ctx, dialer, addr)["zk_waiting_for"]; reason != "" {
		return fmt.Errorf("%w: %s", ErrNotReady, base.PrintableName(reason))
	}
	return fmt.Errorf("%w: it does not serve; its log says why", ErrNotReady)
}

// AskAdminPort returns nil if the server at url, an http or https URL, takes writes.
func AskAdminPort(ctx context.Context, via *http.Client, url string) error {
	const maxReason = 4 << 10
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.URL.Path = strings.TrimSuffix(strings.TrimSuffix(req.URL.Path, "/"), "/readyz") + "/readyz"
	response, err := via.Do(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReason))
	reason, isUnready := strings.CutPrefix(strings.TrimSpace(string(body)), "not ready: ")
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusOK && reason == "ready":
		return nil
	case isUnready:
		return fmt.Errorf("%w: %s", ErrNotReady, base.PrintableName(reason))
	}
	return fmt.Errorf("%s answers %s, and not as Paddock's admin port does; give a client port, as host:port", req.URL, response.Status)
}

// askSrvr returns no fields for a server that does not serve.
func askSrvr(ctx context.Context, dialer client.Dialer, addr string) (map[string]string, error) {
	answer, err := dialer.Ask(ctx, addr, "srvr")
	switch srvr := fields(answer, ": "); {
	case srvr["Mode"] != "":
		return srvr, nil
	case strings.Contains(answer, notServing):
		return nil, nil
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%s did not answer in time: it hangs, or is no client port", addr)
	case err != nil && !client.IsHangUp(err):
		return nil, err
	case answer == "":
		return nil, fmt.Errorf("%s hung up without an answer: it is stopping or full, needs TLS, or is no client port", addr)
	}
	return nil, fmt.Errorf("%s answers srvr with %.60q; is it a client port, and does it need TLS?", addr, answer)
}

// askMntr returns nothing if the word is not allowed.
func askMntr(ctx context.Context, dialer client.Dialer, addr string) map[string]string {
	answer, _ := dialer.Ask(ctx, addr, "mntr") // It only adds detail.
	return fields(answer, "\t")
}

func fields(answer, separator string) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(answer) {
		if key, value, ok := strings.Cut(line, separator); ok {
			found[key] = strings.TrimSpace(value)
		}
	}
	return found
}
