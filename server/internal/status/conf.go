package status

import (
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/server/internal/port"
)

func (w *Reporter) conf() string {
	observed := map[string]any{
		"clientPort": port.Number(w.Port.Addr()), "secureClientPort": port.Number(w.Port.SecureAddr()),
		"dataDir": w.Dir.Snapshots.Path(""), "dataDirSize": Size(w.Dir.Snapshots),
		"dataLogDir": w.Dir.Logs.Path(""), "dataLogSize": Size(w.Dir.Logs),
		"serverId": 0,
	}
	e := w.Config.Ensemble
	if e == nil {
		return w.Config.Conf(observed)
	}
	peer, _ := w.peer()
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
	return w.Config.Conf(observed) + "membership: \n" + peer.Membership.Text()
}
