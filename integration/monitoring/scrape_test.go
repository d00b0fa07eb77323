//go:build monitoring

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// selected matches a metric's name. Every selector names a job, so each has braces.
var selected = regexp.MustCompile(`(\w+)\{`)

// variables are what Grafana would put in a query.
var variables = strings.NewReplacer("$job", "paddock", "$namespace", ".*", "$__rate_interval", "1m")

func TestRulesAndDashboardFindTheirMetricsOnRealServers(t *testing.T) {
	t.Parallel()
	bucket := "file://" + t.TempDir()
	ensemble := rig.NewEnsemble(t, rig.Paddock, 3, rig.Settings{
		"bucket.url": bucket, "bucket.verifyInterval": "1s", "fsync.warningthresholdms": "600000",
	})
	var members []string
	for _, m := range ensemble.Members {
		members = append(members, openAdminPort(t, m.Server))
	}
	replica := rig.NewPaddock(t, rig.Settings{"bucket.url": bucket, "bucket.follow": "true"})
	members = append(members, openAdminPort(t, replica))
	foreign := rig.NewPaddock(t, rig.Settings{"bucket.url": "file://" + t.TempDir(), "skipACL": "yes"})
	p := startPrometheus(t, map[string][]string{"paddock": members, "paddock-foreign": {openAdminPort(t, foreign)}})
	ensemble.Start(ensemble.Members...)
	replica.Start()
	_, err := foreign.Start().Dial().Do(proto.Request{Op: proto.OpMulti, Parts: proto.RaiseCounter("/", 2_000_000_000)})
	check(t, err)
	foreign.Stop()
	foreign.Settings["bucket.url"] = bucket // It holds another cluster's history.
	foreign.Start()

	queries := dashboardQueries(t)
	for _, r := range parseRules(t, read(t, rulesFile)) {
		if r.Alert != "PaddockSequenceRunsOut" { // A sound ensemble lacks its metric, so the foreign server raises it.
			queries = append(queries, selectorsIn(r.Expr)...)
		}
	}
	for _, query := range queries {
		p.awaitSeries(query)
	}
	p.awaitSeries(`ALERTS{job="paddock-foreign", alertname="PaddockBucketAlarm", alertstate="firing"}`)
	p.awaitSeries(`ALERTS{job="paddock-foreign", alertname="PaddockSequenceRunsOut", key="/", alertstate="firing"}`)
	p.awaitSeries(`absent(ALERTS{job="paddock"})`)
}

func openAdminPort(t *testing.T, s *rig.Server) (addr string) {
	port := strconv.Itoa(testkit.ReservePort(t))
	s.Settings["admin.enableServer"], s.Settings["admin.serverAddress"], s.Settings["admin.serverPort"] = "true", "127.0.0.1", port
	return "127.0.0.1:" + port
}

// selectorsIn returns a query for each metric that expr names, since "or" could hide a missing one.
func selectorsIn(expr string) (queries []string) {
	for _, match := range selected.FindAllStringSubmatch(expr, -1) {
		queries = append(queries, match[1]+`{job="paddock"}`)
	}
	return queries
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	check(t, json.Unmarshal(read(t, "../../deploy/monitoring/dashboard.json"), &dashboard))
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
			queries = append(queries, selectorsIn(target.Expr)...)
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no query")
	}
	return queries
}

type prometheus struct {
	*rig.Process
	t    *testing.T
	addr string
}

func startPrometheus(t *testing.T, targetsByJob map[string][]string) prometheus {
	rules, err := filepath.Abs(rulesFile)
	check(t, err)
	config := fmt.Appendf(nil, "global: {scrape_interval: 1s, evaluation_interval: 200ms}\nrule_files: [%q]\nscrape_configs:\n", rules)
	for job, targets := range targetsByJob {
		config = fmt.Appendf(config, "- {job_name: %s, static_configs: [{targets: [%s]}]}\n", job, strings.Join(targets, ", "))
	}
	dir, addr := t.TempDir(), testkit.ReserveAddress(t)
	check(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), config, 0o600))
	cmd := exec.Command(rig.Tool(t, "prometheus"), "--config.file", "prometheus.yml", "--storage.tsdb.path", "data", "--web.listen-address", addr)
	cmd.Dir = dir
	return prometheus{rig.Start(t, cmd), t, addr}
}

// awaitSeries waits until a query finds something. One that does not parse fails the test at once.
func (p prometheus) awaitSeries(query string) {
	p.t.Helper()
	p.Await("a result for "+query, func() error {
		response, err := http.PostForm("http://"+p.addr+"/api/v1/query", url.Values{"query": {query}})
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var answer struct {
			Error string
			Data  struct{ Result []json.RawMessage }
		}
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
			return err
		}
		if response.StatusCode == http.StatusBadRequest {
			p.t.Fatalf("%s: %s", query, answer.Error)
		}
		if len(answer.Data.Result) == 0 {
			return fmt.Errorf("no series: %s %s", response.Status, answer.Error)
		}
		return nil
	})
}
