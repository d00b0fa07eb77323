package words

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/ensemble"
)

const readOnlyMode = "read-only"

func (w *Words) peer() (status ensemble.Status, mode string) {
	if w.Config.Ensemble == nil {
		return status, "standalone"
	}
	status = w.Member().Status()
	if serving := w.Port.Chain(); serving != nil && serving.IsReadOnly() {
		return status, readOnlyMode
	}
	return status, status.Role.Mode()
}

func memberConf(e *ensemble.Config, active ensemble.Membership) string {
	self, listed := active.Find(e.ID)
	if !listed {
		self.SetAddresses(e.Self().Addresses())
	}
	var electionPorts, quorumPorts []string
	for _, a := range self.Addresses() {
		electionPorts, quorumPorts = append(electionPorts, fmt.Sprint(a.ElectionPort)), append(quorumPorts, fmt.Sprint(a.QuorumPort))
	}
	peerType := 0
	if self.Observer {
		peerType = 1
	}
	return fmt.Sprintf("initLimit=%d\nsyncLimit=%d\nelectionAlg=3\nelectionPort=%s\nquorumPort=%s\npeerType=%d\nmembership: \n%s",
		e.InitLimit, e.SyncLimit, strings.Join(slices.Compact(electionPorts), "|"), strings.Join(slices.Compact(quorumPorts), "|"), peerType, active.Text())
}
