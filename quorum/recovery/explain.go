package recovery

import (
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// explain says what a member waits for, as far as the voters' states alone tell.
func (m *Machine) explain(v ensemble.VoterStates) Action {
	switch disk := m.in.Disk; {
	case v.Leader != nil:
		return waitf("this server has lost its disk, and joins the leader once it has heard from servers %v, "+
			"or %s after its start; it needs no command", v.Absent, 2*time.Duration(m.Ensemble.InitLimit)*m.Ensemble.Tick)
	case len(v.Foreign) > 0 && disk.Lineage.Cluster == 0:
		return waitf("servers %v have another history than this one; check the server lines and dataDir; to give up this "+
			"server's data, move the files out of version-2 in dataDir and dataLogDir; to serve it in place of theirs, stop this server, "+
			"run 'paddock recover --config FILE' here, and start it again", v.Foreign)
	case len(v.Foreign) > 0 && v.Later == 0:
		return waitf("servers %v belong to another cluster or an earlier timeline; check the server lines and bucket.url, "+
			"and to give up this server's data, move the files out of version-2 in dataDir and dataLogDir", v.Foreign)
	case !v.HasHistory && len(v.Absent) > 0 && len(v.Abstaining) > 0 && !m.HasBucket():
		return waitf("there is no leader%s; this server is empty and they may hold the data, so start them, or to begin "+
			"a new ensemble without them, create the file %s on a quorum of the servers and restart those", describeAbsent(v), m.InitializePath)
	case v.IsStuck && !v.HasHistory:
		return waitf("servers %v are empty, and may not begin a history unasked; to begin one, create the file %s "+
			"on each and restart them", v.Abstaining, m.InitializePath)
	case v.IsStuck && len(v.Absent) > 0:
		return waitf("servers %v are empty or recovering, and the rest have no quorum%s; start those, "+
			"or to give up any write that only they have, %s", v.Abstaining, describeAbsent(v), recoverCommand(v))
	case v.IsStuck:
		return waitf("servers %v are empty or recovering, and the rest have no quorum; to serve the data "+
			"of server %d, without any write that only a lost disk had, %s", v.Abstaining, v.Chosen, recoverCommand(v))
	case len(v.Absent) > 0:
		return waitf("there is no leader%s; start those, or if a quorum is gone for good, put empty servers in its "+
			"place, or shorten the server list and run 'paddock recover --config FILE'", describeAbsent(v))
	case disk.NextMembers.IsSet():
		return waitf("a reconfig is pending, so a leader also needs a quorum of servers %v; "+
			"if that is gone for good, run 'paddock recover --config FILE'", disk.NextMembers.Voters())
	}
	return waitf("an election is under way")
}

func describeAbsent(v ensemble.VoterStates) string {
	if len(v.Absent) == 0 {
		return ""
	}
	return fmt.Sprintf(", with servers %v out of reach", v.Absent)
}

func recoverCommand(v ensemble.VoterStates) string {
	return fmt.Sprintf("stop server %d, run 'paddock recover --config FILE' there, and start it again", v.Chosen)
}
