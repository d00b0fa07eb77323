//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"go.yaml.in/yaml/v3"

	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

const leastValues = "image=paddock,bucket.url=s3://backups/zk"

// render runs a Helm command that needs no cluster.
func render(t *testing.T, args ...string) (string, error) {
	out, err := helmCommand(t, os.DevNull, append(args, chart(t))...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return string(out), err
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	const everything = ",newCluster=true,storage.type=emptyDir,tls.clientSecret=a,tls.peerSecret=b,serviceMonitor.enabled=true,prometheusRule.enabled=true"
	const onlyReplicas = ",replicas=0,readReplicas.count=2,readReplicas.identity.azure.clientId=a"
	for _, values := range []string{leastValues, leastValues + everything + ",readReplicas.count=1", leastValues + onlyReplicas} {
		_, err := render(t, "lint", "--strict", "--set", values)
		check(t, err)
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		"image=":                     "image is required",
		"bucket.url=":                "bucket.url is required",
		"bucket.url=file:///data":    "/bucket/url",
		"bucket.durability=always":   "/bucket/durability",
		"replicas=2":                 "/replicas",
		"replicas=0":                 "set readReplicas.count",
		"readReplicas.bucket.url=/a": "/readReplicas/bucket/url",
		`config.bucket\.follow=true`: "the chart sets itself",
		"storage.size=8":             "/storage/size",
		"newcluster=true":            "newcluster",
		`config.db\.autocreate=true`: "the chart sets itself",
		`config.server\.4=zk4:1:2`:   "the chart sets itself",
		"config.data_dir=/tmp":       "the chart sets itself",
	} {
		_, err := render(t, "template", "--set", leastValues+","+value)
		wantRefusal(t, err, want)
	}
}

func TestChartKeepsSettingsAsTyped(t *testing.T) {
	t.Parallel()
	values := writeFile(t, t.TempDir(), "values.yaml", "config: {jute.maxbuffer: 8388608, tickTime: 500, superUser: '$(HOME)\": x'}")
	out, err := render(t, "template", "--set", leastValues, "--values", values)
	check(t, err)
	wantText(t, out, `value: "8388608"`, `value: "500"`, `value: "$$(HOME)\": x"`)
}

func TestChartWaitsForTheBucketByDefaultOnlyInOnePodWithNoVolume(t *testing.T) {
	t.Parallel()
	const diskless = "replicas=1,storage.type=emptyDir"
	setting := regexp.MustCompile(`PADDOCK_BUCKET_DURABILITY, value: "(.*)"`)
	for values, want := range map[string]string{
		diskless: "sync", "replicas=1": "", "storage.type=emptyDir": "", "bucket.durability=sync": "sync",
		diskless + ",bucket.durability=async": "async", diskless + `,config.bucket\.durability=async`: "async",
	} {
		out, err := render(t, "template", "--set", leastValues+","+values, "--show-only", "templates/statefulset.yaml")
		check(t, err)
		var got []string
		for _, match := range setting.FindAllStringSubmatch(out, -1) {
			got = append(got, match[1])
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s gives %q, want %q", values, got, want)
		}
	}
}

func TestChartGivesMembersTheirPrioritiesAndTimeToLeaveTheService(t *testing.T) {
	t.Parallel()
	values := writeFile(t, t.TempDir(), "values.yaml", "leaderPriority: {1: 2000000, 3: 5}\nterminationGracePeriodSeconds: 10")
	out, err := render(t, "template", "--set", leastValues, "--values", values, "--show-only", "templates/statefulset.yaml")
	check(t, err)
	wantText(t, out, `PADDOCK_LEADERPRIORITY, value: "1:2000000,3:5"`, "sleep: {seconds: 2}", "terminationGracePeriodSeconds: 12")
	_, err = render(t, "template", "--set", leastValues+",leaderPriority.1=-1")
	wantRefusal(t, err, "/leaderPriority/1")
}

func TestChartOnKubernetes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	t.Run("volumes and TLS", func(t *testing.T) {
		t.Parallel()
		r := c.newRelease(t, 1, "newCluster=true", "tls.clientSecret=client", "tls.peerSecret=peer", "storage.size=1Gi")
		dialer := addCertificates(r)
		check(t, r.helm("install"))
		r.awaitReady(3)
		check(t, create(dialer, r.member(1).addr("client")))
		conf, err := dialer.Ask(t.Context(), r.member(2).addr("client"), "conf")
		check(t, err)
		wantText(t, conf, "serverId=2", "bucket.maxBacklog=524288KiB")
		if conn, err := net.Dial("tcp", r.ip(1)+":2181"); err == nil {
			conn.Close()
			t.Error("the plain client port is open")
		}
		checkMonitor(r)
		checkSizeIsFixedWithoutTheHooks(r)
		checkRolloutWaitsForRecovery(r)
		check(t, find(dialer, r.member(1).addr("client")))
		r.uninstall()
		wantRefusal(t, r.helm("install", "replicas=5"), "PersistentVolumeClaim data-paddock-1 belongs to an ensemble of 3")
	})
	t.Run("emptyDir", func(t *testing.T) {
		t.Parallel()
		r := c.newRelease(t, 2, "storage.type=emptyDir")
		checkHistoryBeginsOnlyWhenAsked(r)
		check(t, create(client.Dialer{}, r.member(1).addr("client")))
		r.uninstall()
		check(t, r.helm("install"))
		r.awaitReady(3)
		check(t, find(client.Dialer{}, r.member(3).addr("client")))

		// The manual's way to restore into another size.
		r.uninstall()
		check(t, r.helm("install", "replicas=1"))
		r.awaitWaiting(1, "paddock restore")
		check(t, r.finish(r.member(1).command(t, "paddock", "restore", "--yes")))
		r.awaitReady(1)
		check(t, find(client.Dialer{}, r.member(1).addr("client")))
	})
	t.Run("one pod with no volume", func(t *testing.T) {
		t.Parallel()
		checkSessionOutlivesItsOnlyPod(t, c)
	})
	for name, test := range map[string]func(*testing.T){
		"too few nodes":          c.membersShareNoNode,
		"resize with TLS":        c.resizesLive,
		"resize with no volumes": c.resizeOutlivesEveryDisk,
		"read replicas":          c.servesReadsFromReplicas,
		"stranger":               c.strangerCannotJoin,
		"last release":           c.lastReleaseUpgrades,
		"stale DNS":              c.readinessWaitsForTheDNS,
		"dead node":              c.deadNodeIsReplaced,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
	t.Run("prefix in use", func(t *testing.T) {
		t.Parallel()
		r := c.newRelease(t, 3, "newCluster=true")
		_, err := r.minio.Client.PutObject(t.Context(), r.bucket, "prefix/other", strings.NewReader("x"), 1, minio.PutObjectOptions{})
		check(t, err)
		wantRefusal(t, r.helm("install"), "pre-install")
		if len(r.containers) != 1 {
			t.Fatalf("pods ran beside the job's: %v", slices.Collect(maps.Keys(r.containers)))
		}
		for _, job := range r.containers {
			wantText(t, job.Output(), "not empty")
		}
	})
}

// addCertificates returns a dialer that the members trust.
func addCertificates(r *release) client.Dialer {
	add := func(name string, hosts ...string) *testkit.Cert {
		ca := testkit.NewCA(r.t, name)
		cert := ca.Issue(name, hosts...)
		r.addSecret(name, map[string][]byte{"tls.key": cert.KeyPEM(), "tls.crt": cert.PEM(), "ca.crt": ca.PEM()})
		return ca
	}
	add("peer", "*.paddock-peers."+r.namespace+".svc.cluster.local")
	ca := add("client", r.ip(0), r.ip(1), r.ip(2), r.ip(3), r.ip(4), r.ip(5))
	source, err := tlsconf.Open(tlsconf.Settings{
		KeyStore: tlsconf.Store{Path: ca.Issue("application").KeyStore()}, TrustStore: tlsconf.Store{Path: ca.TrustStore()}, VerifyHosts: true,
	}, slog.New(slog.DiscardHandler))
	check(r.t, err)
	return client.Dialer{TLS: source}
}

func checkHistoryBeginsOnlyWhenAsked(r *release) {
	check(r.t, r.helm("install"))
	r.awaitWaiting(3, "paddock bucket init")
	awaitRolloutGuard(r, 3)
	check(r.t, r.helm("upgrade", "newCluster=true")) // It would return only after the job.
	if len(r.containers) != 3 || r.countReady() != 0 {
		r.t.Fatalf("after an upgrade, %d of %d pods are ready", r.countReady(), len(r.containers))
	}
	check(r.t, r.finish(r.member(1).command(r.t, "paddock", "bucket", "init")))
	r.awaitReady(3)
}

// awaitRolloutGuard waits until the controller may not take the pod of that id.
func awaitRolloutGuard(r *release, id int) {
	controller := *r.kubernetes
	controller.token = controllerToken
	r.await("the policy to refuse a deletion", func() error {
		err := controller.call("DELETE", r.path(fmt.Sprintf("pods/paddock-%d?dryRun=All", id)), nil, nil)
		return unless(err != nil && strings.Contains(err.Error(), "the rollout waits for"), fmt.Sprint("it gives ", err))
	})
}

// checkMonitor follows the ServiceMonitor to a member, as Prometheus would.
func checkMonitor(r *release) {
	var monitor struct {
		Spec struct {
			Selector struct {
				MatchLabels map[string]string `yaml:"matchLabels"`
			}
			Endpoints []endpoint
		}
	}
	out, err := render(r.t, "template", "paddock", "--set", leastValues+",serviceMonitor.enabled=true", "--show-only", "templates/servicemonitor.yaml")
	check(r.t, err)
	check(r.t, yaml.Unmarshal([]byte(out), &monitor))
	var selector []string
	for label, value := range monitor.Spec.Selector.MatchLabels {
		selector = append(selector, label+"%3D"+value)
	}
	var services struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct {
				PublishNotReadyAddresses bool
				Ports                    []struct{ Name, TargetPort string }
			}
		}
	}
	check(r.t, r.call("GET", r.path("services?labelSelector="+strings.Join(selector, ",")), nil, &services))
	c, scraped := r.member(1), ""
	if len(services.Items) != 1 || services.Items[0].Metadata.Name != c.pod.Spec.Subdomain || !services.Items[0].Spec.PublishNotReadyAddresses {
		r.t.Fatalf("want the service that names every member, ready or not; got %+v", services.Items)
	}
	for _, port := range services.Items[0].Spec.Ports {
		if e := monitor.Spec.Endpoints[0]; port.Name == e.Port {
			scraped, err = c.get(endpoint{e.Path, port.TargetPort})
			check(r.t, err)
		}
	}
	wantText(r.t, scraped, "znode_count")
}

// checkSizeIsFixedWithoutTheHooks applies the chart as a tool would that renders it without the cluster.
func checkSizeIsFixedWithoutTheHooks(r *release) {
	apply := func(values string) error {
		out, err := render(r.t, "template", "paddock", "--set", strings.Join(r.values, ",")+values, "--namespace", r.namespace, "--show-only", "templates/statefulset.yaml")
		check(r.t, err)
		var set object
		check(r.t, yaml.Unmarshal([]byte(out), &set))
		return r.call("PATCH", "/apis/apps/v1/namespaces/"+r.namespace+"/statefulsets/paddock?dryRun=All", set, nil)
	}
	wantRefusal(r.t, apply(",replicas=5"), "422", "Forbidden")
	check(r.t, apply(",replicas=5,firstReplicas=3"))
}

func checkRolloutWaitsForRecovery(r *release) {
	r.loseDisk(1)
	rejoin := r.cutOff(1)
	r.awaitWaiting(1, "")
	r.await("the others to serve", func() error { return unless(r.countReady() == 2, "they do not") })
	r.await("the budget to count two members", func() error {
		var budget struct{ Status struct{ CurrentHealthy int } }
		check(r.t, r.call("GET", "/apis/policy/v1/namespaces/"+r.namespace+"/poddisruptionbudgets/paddock", nil, &budget))
		return unless(budget.Status.CurrentHealthy == 2, "it does not")
	})
	eviction := object{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": object{"name": "paddock-2"}}
	wantRefusal(r.t, r.call("POST", r.path("pods/paddock-2/eviction"), eviction, nil), "disruption budget")

	awaitRolloutGuard(r, 3) // So the policy is in force before the controller tries.
	check(r.t, r.helm("upgrade", "podLabels.round=second"))
	r.await("the controller to be refused", func() error {
		if r.member(2).stopped || r.member(3).stopped {
			r.t.Fatal("the rollout took a member while another was recovering")
		}
		var events json.RawMessage
		check(r.t, r.call("GET", r.path("events?fieldSelector=reason%3DFailedDelete"), nil, &events))
		return unless(strings.Contains(string(events), "the rollout waits for paddock-1"), "it has not tried")
	})

	rejoin()
	r.await("the rollout", func() error {
		stopped, updated := 0, 0
		for id := 1; id <= 3; id++ {
			if c := r.member(id); c.stopped {
				stopped++
			} else if c.ready && c.pod.Metadata.Labels["round"] == "second" {
				updated++
			}
		}
		if stopped > 1 {
			r.t.Fatal("the rollout took two members at once")
		}
		return unless(updated == 3, "some members are yet to be updated")
	})
}
