package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/status"
	"github.com/paddock-zk/paddock/snapshot"
)

// This file holds the commands about the server as a whole.

// digestVersion is that of the digests which Apache has kept since 3.6.
const digestVersion = 2

func (r *request) configuration() (fields, error) {
	network, sessions := r.Config.Network, r.Config.Sessions
	result := fields{
		"client_port": port.Number(r.Port.Addr()), "data_dir": r.Snapshots().Path(""), "data_log_dir": r.Logs().Path(""),
		"tick_time": sessions.Tick.Milliseconds(), "max_client_cnxns": network.MaxConnsPerHost,
		"min_session_timeout": sessions.MinTimeout.Milliseconds(), "max_session_timeout": sessions.MaxTimeout.Milliseconds(),
		"server_id": 0, "client_port_listen_backlog": cmp.Or(network.ListenBacklog, -1),
	}
	if e := r.Config.Ensemble; e != nil {
		result["server_id"] = e.ID
	}
	return result, nil
}

func (r *request) initialConfiguration() (fields, error) {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(r.Settings)) {
		fmt.Fprintf(&text, "%s=%s\n", key, r.Settings[key])
	}
	return fields{"initial_configuration": text.String()}, nil
}

func (r *request) environment() (fields, error) { return describeEnvironment(), nil }

func describeEnvironment() fields {
	result := fields{}
	status.Environment(func(key string, value any) { result[key] = value })
	return result
}

// systemProperties names each setting as a -D option of Apache's would.
func (r *request) systemProperties() (fields, error) {
	result := describeEnvironment()
	for key, value := range r.Settings {
		if family, _, _ := strings.Cut(key, "."); !slices.Contains([]string{"java", "jute", "znode"}, family) {
			key = "zookeeper." + key
		}
		result[key] = value
	}
	return result, nil
}

func (r *request) monitor() (fields, error) { return maps.Collect(r.Metrics.Read().Fields()), nil }

func (r *request) serverStats() (fields, error) { return r.describeServer(), nil }

func (r *request) describeServer() fields {
	figures := maps.Collect(r.Metrics.Read().Fields())
	sizes := func(of string) fields {
		return fields{"last_buffer_size": figures["last_"+of], "min_buffer_size": figures["min_"+of], "max_buffer_size": figures["max_"+of]}
	}
	stats := fields{
		"provider_null": false, "last_processed_zxid": r.serving.State().Applied(), "client_response_stats": sizes("client_response_size"),
		"data_dir_size": status.Size(r.Snapshots()), "log_dir_size": status.Size(r.Logs()),
		"num_alive_client_connections": figures["num_alive_connections"],
		"non_mtlslocal_conn_count":     figures["non_mtls_local_conn_count"],
		"non_mtlsremote_conn_count":    figures["non_mtls_remote_conn_count"],
	}
	for key := range strings.FieldsSeq(`server_state uptime packets_sent packets_received outstanding_requests
		min_latency avg_latency max_latency fsync_threshold_exceed_count auth_failed_count`) {
		stats[key] = figures[key]
	}
	result := fields{
		"version": figures["version"], "read_only": r.serving.IsReadOnly(), "node_count": figures["znode_count"],
		"server_stats": stats, "client_response": sizes("client_response_size"),
	}
	if r.status().Role == ensemble.Leading {
		result["proposal_stats"] = sizes("proposal_size")
	}
	return result
}

func (r *request) stats() (fields, error) {
	result := r.describeServer()
	maps.Copy(result, r.listConnections(false))
	return result, nil
}

func (r *request) resetStats() (fields, error) {
	r.ResetStats(r.serving)
	return fields{}, nil
}

func (r *request) isReadOnly() (fields, error) {
	return fields{"read_only": r.serving.IsReadOnly()}, nil
}

func (r *request) dirs() (fields, error) {
	return fields{"datadir_size": status.Size(r.Snapshots()), "logdir_size": status.Size(r.Logs())}, nil
}

func (r *request) hash() (fields, error) {
	digests := []fields{}
	for _, d := range r.serving.State().Digests() {
		digests = append(digests, fields{"zxid": d.Zxid, "digest": int64(d.Value), "digest_version": digestVersion})
	}
	return fields{"digests": digests}, nil
}

func (r *request) lastSnapshot() (fields, error) {
	files, err := snapshot.List(r.Snapshots())
	if len(files) == 0 {
		return nil, errors.Join(errors.New("the data directory shows no snapshot"), err)
	}
	last := files[len(files)-1]
	info, err := fs.Stat(r.Snapshots(), last.Name)
	if err != nil {
		return nil, err
	}
	return fields{"zxid": strconv.FormatInt(last.Zxid, 16), "timestamp": info.ModTime().Unix()}, nil
}

func (r *request) traceMask() (fields, error) { return fields{"tracemask": r.TraceMask()}, nil }

func (r *request) setTraceMask() (fields, error) {
	const usage = "setTraceMask requires long traceMask argument"
	query := r.http.URL.Query()
	if !query.Has("traceMask") {
		return nil, softFailure(usage)
	}
	mask, err := strconv.ParseInt(query.Get("traceMask"), 10, 64)
	if err != nil {
		return nil, softFailure(usage + ", got " + query.Get("traceMask"))
	}
	r.SetTraceMask(mask)
	return fields{"tracemask": mask}, nil
}
