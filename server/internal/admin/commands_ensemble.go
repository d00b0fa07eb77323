package admin

import (
	"cmp"
	"encoding/json"
	"net"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/status"
)

// This file holds the commands about a member and its ensemble.

// status is zero on a standalone server, and until a member has loaded its data.
func (r *request) status() ensemble.Status {
	if m := r.Member(); m != nil {
		return m.Peer.Status()
	}
	return ensemble.Status{}
}

func hostsOf(m ensemble.Member) (list []string) {
	for _, address := range m.Addresses() {
		list = append(list, address.Host)
	}
	return list
}

func (r *request) leader() (fields, error) {
	if r.Member() == nil {
		return nil, softFailure("server is not initialized")
	}
	status := r.status()
	leader, _ := status.Membership.Find(status.Leader)
	return fields{"is_leader": status.Role == ensemble.Leading, "leader_id": status.Leader, "leader_ip": strings.Join(hostsOf(leader), "|")}, nil
}

func (r *request) votingView() (fields, error) {
	view := map[int64]fields{}
	for _, m := range r.status().Membership.Members {
		if m.Observer {
			continue
		}
		view[m.ID] = fields{
			"server_addresses": m.QuorumAddrs(), "election_addresses": m.ElectionAddrs(),
			"client_address": "", "learner_type": m.PeerType(),
		}
		if m.ClientPort != 0 {
			view[m.ID]["client_address"] = net.JoinHostPort(cmp.Or(m.ClientHost, "0.0.0.0"), strconv.Itoa(m.ClientPort))
		}
	}
	return fields{"current_config": view}, nil
}

func (r *request) zabState() (fields, error) {
	m := r.Member()
	if m == nil {
		return fields{"voting": false, "zabstate": ""}, nil
	}
	peer, e, last := m.Peer.Status(), r.Config.Ensemble, m.State.Applied()
	self, listed := peer.Membership.Find(e.ID)
	if !listed {
		self = e.Self()
	}
	result := fields{
		"myid": e.ID, "is_leader": peer.Role == ensemble.Leading, "voting": peer.Membership.IsVoter(e.ID), "zabstate": peer.Phase,
		"quorum_address":   describeAddresses(self.QuorumAddrs()),
		"election_address": describeAddresses(self.ElectionAddrs()), "client_address": nil,
		"last_zxid": zxid.Hex(last), "zab_epoch": zxid.Epoch(last), "zab_counter": uint32(last),
	}
	if addr := r.Port.Addr(); addr.IsValid() {
		result["client_address"] = status.SocketAddress(addr)
	}
	return result, nil
}

// describeAddresses takes all for reachable, since they are this server's own.
func describeAddresses(all []string) fields {
	var hosts, wildcards []string
	var ports []json.Number
	for _, addr := range all {
		host, port, _ := net.SplitHostPort(addr)
		hosts = append(hosts, host)
		ports = append(ports, json.Number(port))
		wildcards = append(wildcards, "0.0.0.0:"+port)
	}
	return fields{
		"empty": false, "all_host_strings": hosts, "all_ports": ports, "wildcard_addresses": wildcards,
		"all_addresses": all, "all_reachable_addresses": all, "all_reachable_addresses_or_all": all,
		"one": all[0], "reachable_address": all[0], "reachable_or_one": all[0],
	}
}

func (r *request) observers() (fields, error) {
	list := []fields{}
	if m := r.Member(); m != nil {
		for _, o := range m.Peer.Observers() {
			list = append(list, fields{
				"sid": o.ID, "remote_socket_address": "/" + o.Remote, "established": status.Millis(o.Established),
				"queued_packets": o.Queued, "queued_packets_size": o.QueuedBytes,
				"packets_received": o.Received, "packets_sent": o.Sent, "requests": o.Requests, "last_zxid": o.LastZxid,
			})
		}
	}
	return fields{"synced_observers": len(list), "observers": list}, nil
}

func (r *request) resetObservers() (fields, error) {
	if m := r.Member(); m != nil {
		m.Peer.ResetObservers()
	}
	return fields{}, nil
}
