//go:build deploy

package deploy

import (
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/client"
)

func TestChartGivesReplicasOnlyWhatIsTheirs(t *testing.T) {
	t.Parallel()
	const members = leastValues + ",readReplicas.count=2,bucket.region=home,bucket.credentialsSecret=writer,tls.peerSecret=peer," +
		"identity.azure.clientId=writer,config.superUser=ann,config.tickTime=500"
	for values, c := range map[string]struct{ has, lacks []string }{
		"readReplicas.config.tickTime=700": {
			[]string{`"s3://backups/zk"`, `"home"`, `name: "writer"`, "serviceAccountName: zk-paddock\n", `"ann"`, `"700"`, "readOnlyRootFilesystem: true"},
			[]string{"kind: ServiceAccount", `"500"`, "QUORUM", "PADDOCK_SERVER_", "DATADIR", "emptyDir"},
		},
		"readReplicas.bucket.credentialsSecret=reader": {[]string{`"home"`, `name: "reader"`}, []string{`name: "writer"`}},
		"readReplicas.bucket.url=gs://copy/zk":         {[]string{`"gs://copy/zk"`}, []string{"backups", `"home"`, `name: "writer"`}},
		"readReplicas.serviceAccount.annotations.role=reader": {
			[]string{"kind: ServiceAccount", `"role": "reader"`, "serviceAccountName: zk-paddock-replicas\n"}, []string{"writer", "azure"},
		},
		"serviceMonitor.enabled=true": {[]string{"kind: PodMonitor", "replacement: zk-paddock-replicas}"}, nil},
	} {
		out, err := render(t, "template", "zk", "--set", members+","+values, "--show-only", "templates/read-replicas.yaml")
		check(t, err)
		wantText(t, out, c.has...)
		for _, text := range c.lacks {
			if strings.Contains(out, text) {
				t.Errorf("with %s, the replicas have %s", values, text)
			}
		}
		with, err := render(t, "template", "--set", members+","+values, "--show-only", "templates/statefulset.yaml")
		check(t, err)
		if without, _ := render(t, "template", "--set", members+",readReplicas.count=0", "--show-only", "templates/statefulset.yaml"); with != without {
			t.Errorf("%s changes the members", values)
		}
	}
}

func TestChartWithoutMembersHasNothingOfTheirs(t *testing.T) {
	t.Parallel()
	out, err := render(t, "template", "--set", leastValues+",replicas=0,readReplicas.count=1,serviceMonitor.enabled=true")
	check(t, err)
	kinds := slices.Sorted(slices.Values(regexp.MustCompile(`(?m)^kind: \w+`).FindAllString(out, -1)))
	if want := []string{"kind: Deployment", "kind: PodMonitor", "kind: Service", "kind: ServiceAccount"}; !slices.Equal(kinds, want) {
		t.Errorf("got %q, want %q", kinds, want)
	}
}

// servesReadsFromReplicas runs them beside a member, and in a release of their own. Their root folder is not theirs to write.
func (c *cluster) servesReadsFromReplicas(t *testing.T) {
	home := c.newRelease(t, 21, "replicas=1", "newCluster=true")
	check(t, home.helm("install"))
	home.awaitReady(1)
	member := home.member(1)
	check(t, create(client.Dialer{}, member.addr("client")))
	check(t, home.helm("upgrade", "readReplicas.count=1"))
	home.awaitReplicaWithData(client.Dialer{})
	if home.member(1) != member || member.stopped {
		t.Error("adding replicas has restarted the member")
	}
	wantRefusal(t, home.helm("upgrade", "readReplicas.count=1", "replicas=0", "newCluster=false"), "would delete the installed members")

	far := c.newRelease(t, 22, "replicas=0", "readReplicas.count=1", "tls.clientSecret=client",
		"bucket.url=s3://"+home.bucket+"/prefix", "readReplicas.config.bucket\\.maxStaleness=3s")
	dialer := addCertificates(far)
	check(t, far.helm("install"))
	replica := far.awaitReplicaWithData(dialer)
	if conn, err := net.Dial("tcp", replica.ip+":2181"); err == nil {
		conn.Close()
		t.Error("the plain client port is open")
	}
	home.uninstall()
	far.await("the stale replica to get no clients", func() error { return unless(!replica.ready, "it is ready") })
	_, err := replica.get(replica.pod.Spec.Containers[0].LivenessProbe.HTTPGet)
	check(t, err)
}

func (r *release) awaitReplicaWithData(dialer client.Dialer) (replica *container) {
	r.t.Helper()
	r.await("a replica", func() error {
		for name, c := range r.containers {
			if replica = c; strings.HasPrefix(name, "paddock-replicas-") && c.ready {
				return find(dialer, c.addr("client"))
			}
		}
		return unless(false, "none is ready")
	})
	return replica
}
