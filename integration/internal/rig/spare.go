package rig

// AddSpare returns a new participant, not yet started, that only its own zoo.cfg names.
func (e *Ensemble) AddSpare(kind Kind) *Member {
	e.t.Helper()
	return e.add(kind, "participant")
}

// Line returns the server line by which a reconfig adds m.
func (m *Member) Line() string { return m.key() + "=" + m.Settings[m.key()] + ";" + m.Addr }
