package metrics

// Admin measures the admin server.
type Admin struct {
	PlainAdminConnections Counter `metric:"insecure_admin_count"`

	SnapshotErrors   Counter `metric:"snapshot_error_count"`
	SnapshotsLimited Counter `metric:"snapshot_rate_limited_count"`
	RestoreErrors    Counter `metric:"restore_error_count"`
	RestoresLimited  Counter `metric:"restore_rate_limited_count"`
	RestoreTime      Timer   `metric:"restore_time"`
}
