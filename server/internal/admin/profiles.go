package admin

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
)

const longestProfile = 5 * time.Minute

// profiles serves what "go tool pprof" and "go tool trace" fetch. Importing
// net/http/pprof would also publish them on an embedding program's default mux,
// along with the command line, which can hold secrets.
func profiles(cfg *config.Config) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/{$}", listProfiles)
	mux.HandleFunc("GET /debug/pprof/{name}", writeProfile)
	mux.Handle("GET /debug/pprof/profile", timedProfile{pprof.StartCPUProfile, pprof.StopCPUProfile, "30"})
	mux.Handle("GET /debug/pprof/trace", timedProfile{trace.Start, trace.Stop, "1"})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A stack trace shows arguments, and session ids are among them.
		if err := checkOrigin(cfg, r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func listProfiles(w http.ResponseWriter, _ *http.Request) {
	for _, p := range pprof.Profiles() {
		fmt.Fprintln(w, p.Name())
	}
	fmt.Fprintln(w, "profile\ntrace")
}

func writeProfile(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	debug, err := strconv.Atoi(cmp.Or(r.FormValue("debug"), "0"))
	switch {
	case profile == nil:
		http.Error(w, "no such profile; /debug/pprof/ lists them", http.StatusNotFound)
	case err != nil:
		http.Error(w, "debug is not a number; use 0 for go tool pprof, or 1 or 2 for text", http.StatusBadRequest)
	case r.FormValue("seconds") != "":
		http.Error(w, "only profile and trace take seconds; fetch this one twice, and compare with -base", http.StatusBadRequest)
	default:
		_ = profile.WriteTo(w, debug) // It fails only if the client has gone.
	}
}

// timedProfile serves a profile that takes time.
type timedProfile struct {
	start          func(io.Writer) error
	stop           func()
	defaultSeconds string
}

func (p timedProfile) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.ParseFloat(cmp.Or(r.FormValue("seconds"), p.defaultSeconds), 64)
	if inRange := seconds > 0 && seconds <= longestProfile.Seconds(); err != nil || !inRange {
		http.Error(w, fmt.Sprintf("seconds must be above 0, and at most %v", longestProfile.Seconds()), http.StatusBadRequest)
		return
	}
	if err := p.start(w); err != nil {
		http.Error(w, err.Error()+"; try again when that has ended", http.StatusConflict)
		return
	}
	defer p.stop()
	_ = base.Sleep(r.Context(), time.Duration(seconds*float64(time.Second))) // It fails only if the client has gone.
}
