package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// withPrometheus adds the provider's settings, and returns where it listens.
func withPrometheus(t *testing.T, to settings) (addr string) {
	port := strconv.Itoa(testkit.ReservePort(t))
	to["metricsProvider.className"] = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
	to["metricsProvider.httpHost"], to["metricsProvider.httpPort"] = "127.0.0.1", port
	return "127.0.0.1:" + port
}

func fetch(t *testing.T, addr, path string) (status int, body string) {
	t.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + addr + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	b, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(b)
}

// series holds values by name and labels, as in fsynctime{quantile="0.5"}.
type series map[string]float64

// scrape reads /metrics with Prometheus's own parser.
func scrape(t *testing.T, addr string) series {
	t.Helper()
	status, body := fetch(t, addr, "/metrics")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	if status != http.StatusOK || err != nil {
		t.Fatalf("got %d (%v):\n%s", status, err, body)
	}
	all := series{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			t.Fatal(err)
		}
		for _, sample := range samples {
			all[sample.Metric.String()] = float64(sample.Value)
		}
	}
	return all
}

func (s series) expect(t *testing.T, want series) {
	t.Helper()
	for name, value := range want {
		if got, ok := s[name]; !ok || got != value {
			t.Errorf("%s is %v (present: %v), want %v", name, got, ok, value)
		}
	}
}

func (s series) expectPositive(t *testing.T, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		if !(s[name] > 0) {
			t.Errorf("%s is %v, want more than 0", name, s[name])
		}
	}
}

// awaitSeries waits until a series whose name has a prefix is above 0.
func awaitSeries(t *testing.T, addr, prefix string) (all series) {
	t.Helper()
	testkit.Await(t, prefix, func() error {
		all = scrape(t, addr)
		for name, value := range all {
			if strings.HasPrefix(name, prefix) && value > 0 {
				return nil
			}
		}
		return fmt.Errorf("it is not among %v", all)
	})
	return all
}
