// Package console is the admin port's web console: static pages, and the JSON that they read.
//
// Invariants: it changes nothing. It answers only a superuser or a viewer who could connect
// as a client now, and shows no znode that such a client could not read. It does no work
// while nobody looks, and holds the tree's lock for a few znodes at a time. Only a superuser
// is shown the past, of which a server reads one piece at a time and keeps at most one tree.
package console

import (
	"context"
	"embed"
	"io/fs"
	"log/slog"
	"net/http"

	"golang.org/x/sync/semaphore"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/status"
)

//go:embed web
var embedded embed.FS

// Console answers for one server.
type Console struct {
	*status.Reporter
	Admin  *admin.Server
	Bucket *bucket.Bucket // Nil without a bucket.
	Log    *slog.Logger

	walking *semaphore.Weighted
	members cache[ensembleView]
	history cache[bucketReading]

	working *semaphore.Weighted // Held by the job that runs.
	past    heldTree
	life    context.Context // Ends when the server stops.
	end     context.CancelFunc
}

const apiPath = config.ConsolePath + "api/v1/"

// routes are below apiPath. Later releases must keep them, and the fields that they give.
var routes = map[string]route{
	"server":            (*request).server,
	"ensemble":          (*request).ensemble,
	"bucket":            (*request).bucket,
	"sessions":          oneAtATime((*request).sessions),
	"sessions/{id}":     (*request).session,
	"top":               (*request).top,
	"watches":           oneAtATime((*request).watches),
	"watches/sessions":  (*request).watchers,
	"znode":             atAnyPoint((*request).znode),
	"znode/children":    atAnyPoint(oneAtATime((*request).children)),
	"znode/descendants": atAnyPoint(oneAtATime((*request).descendants)),
	"znode/data":        atAnyPoint((*request).data),
	"znode/history":     (*request).versions,
	"point":             (*request).point,
	"{other...}":        (*request).noRoute,
}

// Mount adds the console to the admin server, unless either is off.
func (c *Console) Mount() {
	if c.Admin.ConsoleURL() == "" {
		return
	}
	c.walking, c.working = semaphore.NewWeighted(1), semaphore.NewWeighted(1)
	c.life, c.end = context.WithCancel(context.Background())
	c.Admin.BeforeClose(c.stopJobs)
	pages, _ := fs.Sub(embedded, "web") // It fails only for a malformed name.
	c.Admin.Handle("GET "+config.ConsolePath, withSecurityHeaders(http.StripPrefix(config.ConsolePath, http.FileServerFS(pages))))
	for pattern, answer := range routes {
		c.Admin.Handle("GET "+apiPath+pattern, withSecurityHeaders(c.api(answer)))
	}
	if c.Config.Admin.CommandURL != "" { // Otherwise their index is there.
		c.Admin.Handle("GET /{$}", http.RedirectHandler(config.ConsolePath, http.StatusFound))
	}
	c.Log.Info("the web console is on", "url", health.ConsoleAt(c.Admin.ConsoleURL(), "localhost"))
}

// securityHeaders keeps pages of other origins from reading or framing the console.
var securityHeaders = map[string]string{
	// Trusted types leave a script no way to turn text into markup.
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "no-referrer",
	"Cache-Control":                "no-store",
}

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		next.ServeHTTP(w, r)
	})
}
