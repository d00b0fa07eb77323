package words

import (
	"fmt"

	"github.com/paddock-zk/paddock/internal/ensemble"
)

const readOnlyMode = "read-only"

func (w *Words) peer() (status ensemble.Status, mode string) {
	if w.Config.Ensemble == nil {
		return status, "standalone"
	}
	status = w.running.Load().Peer()
	if serving := w.Port.Chain(); serving != nil && serving.IsReadOnly() {
		return status, readOnlyMode
	}
	return status, status.Role.Mode()
}

func memberConf(e *ensemble.Config, active ensemble.Membership) string {
	self, listed := active.Find(e.ID)
	if !listed {
		self.QuorumPort, self.ElectionPort = e.Self().QuorumPort, e.Self().ElectionPort
	}
	peerType := 0
	if self.Observer {
		peerType = 1
	}
	return fmt.Sprintf("initLimit=%d\nsyncLimit=%d\nelectionAlg=3\nelectionPort=%d\nquorumPort=%d\npeerType=%d\nmembership: \n%s",
		e.InitLimit, e.SyncLimit, self.ElectionPort, self.QuorumPort, peerType, active.Text())
}
