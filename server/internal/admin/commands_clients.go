package admin

import (
	"maps"
	"slices"

	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/status"
)

// This file holds the commands about connections, sessions and watches.

func (r *request) connections() (fields, error) { return r.listConnections(true), nil }

func (r *request) listConnections(inFull bool) fields {
	describe := func(c port.Detail) any {
		info := fields{
			"remote_socket_address": status.SocketAddress(c.Peer), "interest_ops": 1,
			"outstanding_requests": c.Queued, "packets_received": c.Received, "packets_sent": c.Sent,
		}
		if inFull {
			maps.Copy(info, describeSession(c))
		}
		return info
	}
	var plain, secure []port.Detail
	for _, c := range r.Port.Details() {
		if c.Secure {
			secure = append(secure, c)
		} else {
			plain = append(plain, c)
		}
	}
	return fields{"connections": arrayOf(plain, describe), "secure_connections": arrayOf(secure, describe)}
}

func describeSession(c port.Detail) fields {
	least, mean, most := c.Latencies()
	return fields{
		"session_id": c.Session, "session_timeout": c.Timeout.Milliseconds(), "established": status.Millis(c.Established),
		"last_operation": status.LastOperation(c), "last_cxid": c.Xid, "last_zxid": c.Zxid,
		"last_response_time": status.Millis(c.Answered), "last_latency": c.Latency.Milliseconds(),
		"min_latency": least.Milliseconds(), "avg_latency": mean.Milliseconds(), "max_latency": most.Milliseconds(),
	}
}

func (r *request) resetConnections() (fields, error) {
	r.Port.ResetConnections()
	return fields{}, nil
}

func (r *request) dump() (fields, error) {
	deadlines, _ := r.serving.Deadlines()
	expiring := map[int64][]int64{}
	for _, id := range slices.Sorted(maps.Keys(deadlines)) {
		at := status.Millis(deadlines[id])
		expiring[at] = append(expiring[at], id)
	}
	owned, hidden := r.serving.VisibleTo(r.who).Ephemerals()
	result := beginAnswer(hidden)
	result["expiry_time_to_session_ids"], result["session_id_to_ephemeral_paths"] = listsByID(expiring), listsByID(owned)
	return result, nil
}

func (r *request) watches() (fields, error) {
	watches := r.serving.DataWatches()
	result := r.hidePaths(watches)
	result["session_id_to_watched_paths"] = listsByID(watches)
	return result, nil
}

func (r *request) watchesByPath() (fields, error) {
	watches := status.Watches(r.serving.DataWatches())
	result := r.hidePaths(watches)
	result["path_to_session_ids"] = objectOfLists(watches.ByPath())
	return result, nil
}

// hidePaths deletes those that the caller may not see, and begins an answer.
func (r *request) hidePaths(bySession map[int64][]string) fields {
	return beginAnswer(r.serving.VisibleTo(r.who).Filter(bySession))
}

func beginAnswer(hidden int) fields {
	if hidden > 0 {
		return fields{"hidden": hidden}
	}
	return fields{}
}

func (r *request) watchSummary() (fields, error) {
	all := r.serving.WatchSummary()
	return fields{"num_connections": all.Watchers, "num_paths": all.Paths, "num_total_watches": all.Watches}, nil
}
