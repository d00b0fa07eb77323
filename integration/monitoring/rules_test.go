//go:build monitoring

package monitoring

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

const (
	rulesFile = "../../deploy/monitoring/alerts.yaml"
	casesFile = "testdata/cases.yaml"
)

type ruleGroups struct {
	Groups []struct{ Rules []rule }
}

type rule struct{ Alert, Expr string }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	p := rig.Start(t, exec.Command(rig.Tool(t, tool), args...))
	check(t, p.Wait())
	return p.Output()
}

func parseRules(t *testing.T, data []byte) (rules []rule) {
	t.Helper()
	var file ruleGroups
	check(t, yaml.Unmarshal(data, &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatalf("no rules in:\n%s", data)
	}
	return rules
}

func TestEachAlertFiresOnlyWhenItShould(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "check", "rules", rulesFile)
	run(t, "promtool", "test", "rules", casesFile)

	cases, manual := string(read(t, casesFile)), string(read(t, "../../docs/monitoring.md"))
	for _, r := range parseRules(t, read(t, rulesFile)) {
		if !strings.Contains(cases, `alertname="`+r.Alert+`"`) {
			t.Errorf("%s has no case in which %s fires", casesFile, r.Alert)
		}
		if !strings.Contains(manual, "`"+r.Alert+"`") {
			t.Errorf("docs/monitoring.md lacks %s", r.Alert)
		}
	}
}

func TestChartNarrowsTheRulesToItsRelease(t *testing.T) {
	t.Parallel()
	rendered := run(t, "helm", "template", "zk", "../../deploy/helm/paddock", "--kubeconfig", os.DevNull, "--namespace", "staging",
		"--set", "image=paddock,bucket.url=s3://backups/zk,serviceMonitor.enabled=true,prometheusRule.enabled=true",
		"--show-only", "templates/prometheusrule.yaml")
	var object struct{ Spec yaml.Node }
	check(t, yaml.Unmarshal([]byte(rendered), &object))
	spec, err := yaml.Marshal(&object.Spec)
	check(t, err)
	file := filepath.Join(t.TempDir(), "rules.yaml")
	check(t, os.WriteFile(file, spec, 0o600))
	run(t, "promtool", "check", "rules", file)

	rules := parseRules(t, spec)
	if all := parseRules(t, read(t, rulesFile)); len(rules) != len(all) {
		t.Errorf("the chart has %d of %d rules", len(rules), len(all))
	}
	for _, r := range rules {
		if strings.Count(r.Expr, `{job=~"zk-paddock-(peers|replicas)", namespace="staging"`) != strings.Count(r.Expr, "{") {
			t.Errorf("%s looks beyond the release: %s", r.Alert, r.Expr)
		}
	}
}
