package words

import "github.com/paddock-zk/paddock/internal/ensemble"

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
