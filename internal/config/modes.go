package config

// Modes holds a member's optional ways of serving clients.
type Modes struct {
	LocalSessions   bool
	UpgradeSessions bool // A local session becomes global when it creates an ephemeral.
}

func modeKeys(c *Config) []key {
	return []key{
		{"localSessionsEnabled", "false", boolean(&c.Modes.LocalSessions)},
		{"localSessionsUpgradingEnabled", "false", boolean(&c.Modes.UpgradeSessions)},
	}
}
