package config

import (
	"cmp"
	"errors"
	"strconv"
	"time"
)

// Monitoring holds the settings that show a server to its operator.
type Monitoring struct {
	Prometheus    bool   // On a port of its own.
	MetricsHost   string // As given: see [Config.MetricsHost].
	MetricsPort   int
	ExportRuntime bool

	Pprof     bool
	PprofHost string
	PprofPort int

	Pauses   Pauses
	SlowSync time.Duration
}

// MetricsHost returns the host of Prometheus's own port, or "" for every interface.
func (c *Config) MetricsHost() string { return cmp.Or(c.Monitoring.MetricsHost, c.defaultHTTPHost()) }

// Pauses holds the settings of the pause monitor.
type Pauses struct {
	Enabled           bool
	Sleep, Info, Warn time.Duration
}

// ConnectionRate holds the limit on how fast clients may ask for sessions.
type ConnectionRate struct {
	Tokens    int // 0 means no limit.
	FillTime  time.Duration
	FillCount int

	Sheds                      bool // Some requests are refused at random while tokens are short.
	FreezeTime                 time.Duration
	DropIncrease, DropDecrease float64
	DecreaseRatio              float64

	Weighted                               bool
	GlobalWeight, LocalWeight, RenewWeight int
}

const (
	defaultProvider    = "org.apache.zookeeper.metrics.impl.DefaultMetricsProvider"
	nullProvider       = "org.apache.zookeeper.metrics.impl.NullMetricsProvider"
	prometheusProvider = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
)

func monitoringKeys(c *Config) []key {
	const ms = time.Millisecond
	m, rate := &c.Monitoring, &c.ConnectionRate
	return []key{
		{"metricsProvider.className", defaultProvider, m.setProvider},
		{"metricsProvider.httpHost", "", address(&m.MetricsHost)},
		{"metricsProvider.httpPort", "7000", number(&m.MetricsPort, 1, decimal(0, 65535))},
		{"metricsProvider.exportJvmInfo", "true", boolean(&m.ExportRuntime)},
		{"pprof.enabled", "false", boolean(&m.Pprof)},
		{"pprof.httpHost", "127.0.0.1", address(&m.PprofHost)},
		{"pprof.httpPort", "6060", number(&m.PprofPort, 1, decimal(0, 65535))},
		{"jvm.pause.monitor", "false", boolean(&m.Pauses.Enabled)},
		{"jvm.pause.sleep.time.ms", "500", number(&m.Pauses.Sleep, ms, decimal(1, maxInt))},
		{"jvm.pause.info-threshold.ms", "1000", number(&m.Pauses.Info, ms, decimal(0, maxLong))},
		{"jvm.pause.warn-threshold.ms", "10000", number(&m.Pauses.Warn, ms, decimal(0, maxLong))},
		{"fsync.warningthresholdms", "1000", number(&m.SlowSync, ms, property(0, maxLong))},

		{"connection_throttle_tokens", "0", number(&rate.Tokens, 1, property(0, maxInt))},
		{"connection_throttle_fill_time", "1", number(&rate.FillTime, ms, property(1, maxInt))},
		{"connection_throttle_fill_count", "1", number(&rate.FillCount, 1, property(1, maxInt))},
		{"connection_throttle_freeze_time", "-1", rate.setFreezeTime},
		{"connection_throttle_drop_increase", "0.02", fraction(&rate.DropIncrease)},
		{"connection_throttle_drop_decrease", "0.002", fraction(&rate.DropDecrease)},
		{"connection_throttle_decrease_ratio", "0", fraction(&rate.DecreaseRatio)},
		{"connection_throttle_weight_enabled", "false", boolean(&rate.Weighted)},
		{"connection_throttle_global_session_weight", "3", weight(&rate.GlobalWeight, "3")},
		{"connection_throttle_local_session_weight", "1", weight(&rate.LocalWeight, "1")},
		{"connection_throttle_renew_session_weight", "2", weight(&rate.RenewWeight, "2")},
	}
}

func (m *Monitoring) setProvider(class string) error {
	if m.Prometheus = class == prometheusProvider; m.Prometheus || class == defaultProvider || class == nullProvider {
		return nil
	}
	return substitute{defaultProvider, "ignored: Paddock cannot load a Java class; for Prometheus, write " + prometheusProvider}
}

func (r *ConnectionRate) setFreezeTime(value string) error {
	if r.Sheds = value != "-1"; !r.Sheds {
		return nil
	}
	return number(&r.FreezeTime, time.Millisecond, property(0, maxInt))(value)
}

func fraction(field *float64) setter {
	return func(value string) error {
		f, err := strconv.ParseFloat(value, 64)
		if inRange := f >= 0 && f <= 1; err != nil || !inRange {
			return errors.New("not a fraction from 0 to 1; write it like 0.02")
		}
		*field = f
		return nil
	}
}

func weight(field *int, preset string) setter {
	return func(value string) error {
		if err := number(field, 1, property(off, maxInt))(value); err != nil || *field > 0 {
			return err
		}
		return substitute{preset, "a weight must be above 0, so it stays " + preset}
	}
}
