package console

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// jsonLines is what a viewer accepts to be told of a job's progress. The answer is then the last line.
const jsonLines = "application/x-ndjson"

// download is an answer that is sent as it is.
type download []byte

// reply ignores a failed write, which means only that the viewer has gone.
type reply struct {
	http.ResponseWriter
	wantsProgress, hasBegun bool
}

// allow moves the deadline for the whole answer.
func (w *reply) allow(d time.Duration) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(d))
}

func (w *reply) tell(p progress) {
	if w.wantsProgress {
		w.Header().Set("X-Accel-Buffering", "no") // For nginx.
		w.sendLine(http.StatusOK, jsonLines, map[string]progress{"progress": p})
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
}

func (w *reply) send(status int, result any) {
	if raw, ok := result.(download); ok {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", "attachment")
		_, _ = w.Write(raw)
		return
	}
	w.sendLine(status, "application/json", result)
}

func (w *reply) sendLine(status int, contentType string, value any) {
	text, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if !w.hasBegun {
		w.hasBegun = true
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
	}
	_, _ = w.Write(append(base.PrintableJSON(text), '\n'))
}
