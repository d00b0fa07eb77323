package admin

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"slices"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/status"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// This file answers the admin server's commands, in Apache's JSON.

// Commands answers for one server.
type Commands struct {
	*status.Reporter
	Admin  *Server
	Orders *Orders
	// Settings are those that the server started with, with their secrets hidden.
	Settings map[string]string
	// Snapshot writes one to the disk, and opens it.
	Snapshot func() (storage.OpenSnapshot, error)
	// Restore makes a tree the server's, and returns once that is served.
	Restore func(context.Context, *tree.Tree) error
	Log     *slog.Logger

	snapshots, restores rateLimit
}

// fields is a JSON object.
type fields = map[string]any

// request is one call of a command.
type request struct {
	*Commands
	http    *http.Request
	reply   http.ResponseWriter
	serving *chain.Chain    // Nil only for a command that runs at any time.
	who     *auth.Principal // Set by [guarded].
	endList func()          // Ends its turn, if it has one.
}

type command struct {
	names   []string // The first is the one that answers carry.
	anyTime bool     // It runs on a server that does not serve.
	method  string   // GET if it is empty.
	// strict makes "not serving" an HTTP failure, or else curl -f would save it as a snapshot, or take it for a change.
	strict bool
	// run returns no fields and no error if it has sent the reply itself.
	run func(*request) (fields, error)
}

// commands is in the order of the index page.
var commands = []command{
	{names: []string{"close_session"}, run: (*request).closeSession, method: http.MethodPost, strict: true},
	{names: []string{"configuration", "conf", "config"}, run: (*request).configuration},
	{names: []string{"connection_stat_reset", "crst"}, run: (*request).resetConnections},
	{names: []string{"connections", "cons"}, run: guarded(listed(status.ConnectionList, (*request).connections))},
	{names: []string{"dirs"}, run: (*request).dirs},
	{names: []string{"drain"}, run: planned((*request).drain), method: http.MethodPost, strict: true},
	{names: []string{"dump"}, run: guarded(listed(status.PathList, (*request).dump))},
	{names: []string{"environment", "env", "envi"}, run: (*request).environment, anyTime: true},
	{names: []string{"get_trace_mask", "gtmk"}, run: (*request).traceMask, anyTime: true},
	{names: []string{"hash"}, run: (*request).hash},
	{names: []string{"initial_configuration", "icfg"}, run: (*request).initialConfiguration},
	{names: []string{"is_read_only", "isro"}, run: (*request).isReadOnly},
	{names: []string{"last_snapshot", "lsnp"}, run: (*request).lastSnapshot},
	{names: []string{"leader", "lead"}, run: (*request).leader},
	{names: []string{"monitor", "mntr"}, run: (*request).monitor, anyTime: true},
	{names: []string{"observer_connection_stat_reset", "orst"}, run: (*request).resetObservers},
	{names: []string{"observers", "obsr"}, run: (*request).observers},
	{names: []string{"rebalance"}, run: planned((*request).rebalance), method: http.MethodPost, strict: true},
	{names: []string{"restore", "rest"}, run: (*request).restore, method: http.MethodPost, strict: true},
	{names: []string{"ruok"}, run: func(*request) (fields, error) { return fields{}, nil }},
	{names: []string{"server_stats", "srvr"}, run: (*request).serverStats},
	{names: []string{"set_trace_mask", "stmk"}, run: (*request).setTraceMask, anyTime: true},
	{names: []string{"snapshot", "snap"}, run: (*request).snapshot, strict: true},
	{names: []string{"stat_reset", "srst"}, run: (*request).resetStats},
	{names: []string{"stats", "stat"}, run: listed(status.ConnectionList, (*request).stats)},
	{names: []string{"system_properties", "sysp"}, run: (*request).systemProperties, anyTime: true},
	{names: []string{"top"}, run: guarded((*request).top)},
	{names: []string{"transfer_leader"}, run: planned((*request).transferLeader), method: http.MethodPost, strict: true},
	{names: []string{"undrain"}, run: planned((*request).undrain), method: http.MethodPost, strict: true},
	{names: []string{"voting_view"}, run: (*request).votingView},
	{names: []string{"watch_summary", "wchs"}, run: (*request).watchSummary},
	{names: []string{"watches", "wchc"}, run: guarded(listed(status.PathList, (*request).watches))},
	{names: []string{"watches_by_path", "wchp"}, run: guarded(listed(status.PathList, (*request).watchesByPath))},
	{names: []string{"zabstate"}, run: (*request).zabState, anyTime: true},
}

// Mount adds the commands and their index to the admin server.
func (c *Commands) Mount() {
	s, base := c.Admin, c.Config.Admin.CommandURL
	if base != "" {
		s.Handle(base, http.HandlerFunc(c.index))
	}
	s.Handle(base+"/{$}", http.HandlerFunc(c.index))
	s.Handle(base+"/{name...}", http.HandlerFunc(c.answer))
}

func (c *Commands) index(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	for _, cmd := range commands {
		fmt.Fprintf(w, "<a href=\"%s/%s\">%[2]s</a>\n<br/>\n", html.EscapeString(c.Config.Admin.CommandURL), cmd.names[0])
	}
}

func (c *Commands) answer(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	call := &request{Commands: c, http: r, reply: w, serving: c.Serving(), endList: func() {}}
	defer func() { call.endList() }()
	i := slices.IndexFunc(commands, func(cmd command) bool { return slices.Contains(cmd.names, name) })
	if i < 0 {
		call.send(name, nil, softFailure("Unknown command: "+name))
		return
	}
	cmd := commands[i]
	switch method := cmp.Or(cmd.method, http.MethodGet); {
	case r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet):
		w.Header().Set("Allow", method)
		call.send(name, nil, failure(http.StatusMethodNotAllowed, "This command takes a "+method))
	case call.serving == nil && cmd.strict:
		call.send(name, nil, failure(http.StatusServiceUnavailable, status.NotServing))
	case call.serving == nil && !cmd.anyTime:
		call.send(name, nil, softFailure(status.NotServing))
	default:
		if result, err := cmd.run(call); result != nil || err != nil {
			call.send(cmd.names[0], result, err)
		}
	}
}
