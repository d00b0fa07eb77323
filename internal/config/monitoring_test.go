package config

import (
	"strings"
	"testing"
	"time"
)

func defaultMonitoring() Monitoring {
	return Monitoring{
		MetricsPort: 7000, ExportRuntime: true, PprofHost: "127.0.0.1", PprofPort: 6060,
		Pauses: Pauses{Sleep: time.Second / 2, Info: time.Second, Warn: 10 * time.Second}, SlowSync: time.Second,
	}
}

func defaultConnectionRate() ConnectionRate {
	return ConnectionRate{
		FillTime: time.Millisecond, FillCount: 1, DropIncrease: 0.02, DropDecrease: 0.002, GlobalWeight: 3, LocalWeight: 1, RenewWeight: 2,
	}
}

func TestMonitoringKeys(t *testing.T) {
	for lines, change := range map[string]func(*Config){
		"metricsProvider.className=" + nullProvider + "\nmetricsProvider.numWorkerThreads=4": nil,

		"metricsProvider.className=" + prometheusProvider: func(c *Config) { c.Monitoring.Prometheus = true },
		"zookeeper.fsync.warningthresholdms=50":           func(c *Config) { c.Monitoring.SlowSync = 50 * time.Millisecond },
		"connection_throttle_freeze_time=0":               func(c *Config) { c.ConnectionRate.Sheds = true },
		"connection_throttle_decrease_ratio=.5":           func(c *Config) { c.ConnectionRate.DecreaseRatio = 0.5 },
	} {
		if warnings := expect(t, file(lines), change); warnings != nil {
			t.Errorf("%s: warnings %q", lines, warnings)
		}
	}
	if warnings := expect(t, file("connection_throttle_renew_session_weight=0"), nil); len(warnings) != 1 {
		t.Errorf("a weight of 0: warnings %q", warnings)
	}
	for line, want := range map[string]string{
		"connection_throttle_drop_increase=2%":  "write it like 0.02",
		"connection_throttle_drop_increase=NaN": "write it like 0.02",
		"connection_throttle_fill_time=0":       "out of range",
		"connection_throttle_freeze_time=-2":    "out of range",
	} {
		if _, _, err := Parse(file(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
