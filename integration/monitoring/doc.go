// Package monitoring tests the alert rules and the dashboard in deploy/monitoring with a real
// Prometheus. Run it with "make test-monitoring".
package monitoring
