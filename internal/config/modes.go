package config

// Modes holds a member's optional ways of serving clients.
type Modes struct {
	ReadOnly        bool // It serves reads while it has no leader.
	LocalSessions   bool
	UpgradeSessions bool // A local session becomes global when it creates an ephemeral.
}

func modeKeys(c *Config) []key {
	return []key{
		{"readonlymode.enabled", "false", boolean(&c.Modes.ReadOnly)},
		{"multiAddress.enabled", "false", boolean(&c.Ensemble.MultiAddress)},
		{"observerMasterPort", "", number(&c.Ensemble.ObserverMasterPort, 1, decimal(1, 65535))},
		{"localSessionsEnabled", "false", boolean(&c.Modes.LocalSessions)},
		{"localSessionsUpgradingEnabled", "false", boolean(&c.Modes.UpgradeSessions)},
	}
}
