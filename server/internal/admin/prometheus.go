package admin

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
)

// maxScrapes bounds the readings under way, as anybody may ask for one.
const maxScrapes = 8

// Prometheus returns the handler of /metrics.
func Prometheus(cfg config.Monitoring, registry *metrics.Registry, log *slog.Logger) http.Handler {
	gatherer := prometheus.NewRegistry()
	gatherer.MustRegister(prometheusCollector{registry})
	if cfg.ExportRuntime {
		gatherer.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	return promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{
		ErrorLog:            slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: maxScrapes,
	})
}

type prometheusCollector struct{ registry *metrics.Registry }

// Describe promises nothing, since the gauges come and go with the server's role.
func (prometheusCollector) Describe(chan<- *prometheus.Desc) {}

func (c prometheusCollector) Collect(into chan<- prometheus.Metric) {
	for _, sample := range c.registry.Read() {
		into <- toPrometheus(sample)
	}
}

// toPrometheus gives a sample the labels and quantiles of Apache's provider.
func toPrometheus(s metrics.Sample) prometheus.Metric {
	labels := prometheus.Labels{}
	if s.Key != "" {
		labels["key"] = strings.ToValidUTF8(s.Key, "\uFFFD")
	}
	if s.Kind == metrics.KindState {
		labels["value"] = strings.ToValidUTF8(s.Label, "\uFFFD")
	}
	desc := prometheus.NewDesc(s.Name, s.Name, nil, labels)
	switch s.Kind {
	case metrics.KindSummary:
		quantiles := map[float64]float64{0.5: s.Spread.P50}
		if s.Percentiles {
			quantiles[0.9], quantiles[0.99] = s.Spread.P90, s.Spread.P99
		}
		return prometheus.MustNewConstSummary(desc, uint64(s.Spread.Count), s.Spread.Sum, quantiles)
	case metrics.KindState:
		return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, 1)
	case metrics.KindCounter:
		return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, number(s.Value))
	}
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, number(s.Value))
}

func number(value any) float64 {
	if whole, ok := value.(int64); ok {
		return float64(whole)
	}
	return value.(float64)
}
