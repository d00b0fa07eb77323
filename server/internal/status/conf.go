package status

import (
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/server/internal/port"
)

func (r *Reporter) conf() string {
	observed := map[string]any{
		"clientPort": port.Number(r.Port.Addr()), "secureClientPort": port.Number(r.Port.SecureAddr()),
		"dataDir": r.Snapshots().Path(""), "dataDirSize": Size(r.Snapshots()),
		"dataLogDir": r.Logs().Path(""), "dataLogSize": Size(r.Logs()),
		"serverId": 0,
	}
	e := r.Config.Ensemble
	if e == nil {
		return r.Config.Conf(observed)
	}
	peer, _ := r.peer()
	self, listed := peer.Membership.Find(e.ID)
	if !listed {
		self.SetAddresses(e.Self().Addresses())
	}
	var electionPorts, quorumPorts []string
	for _, a := range self.Addresses() {
		electionPorts, quorumPorts = append(electionPorts, strconv.Itoa(a.ElectionPort)), append(quorumPorts, strconv.Itoa(a.QuorumPort))
	}
	observed["electionPort"] = strings.Join(slices.Compact(electionPorts), "|")
	observed["quorumPort"] = strings.Join(slices.Compact(quorumPorts), "|")
	if observed["serverId"], observed["peerType"] = e.ID, 0; self.Observer {
		observed["peerType"] = 1
	}
	return r.Config.Conf(observed) + "membership: \n" + peer.Membership.Text()
}
