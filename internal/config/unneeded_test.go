package config

import (
	"strings"
	"testing"
)

const (
	clientTLS = clientStores + "secureClientPort=2281\n"
	peerTLS   = "sslQuorum=true\nssl.quorum.keyStore.location=/k\nssl.quorum.trustStore.location=/t\n"
	allInUse  = threeServers + clientTLS + peerTLS + "audit.enable=true\nadmin.enableServer=true\n"
)

func TestKeyIsRefusedOnlyWhereItWouldMatter(t *testing.T) {
	const (
		noCertificates = clientTLS + "ssl.clientAuth=none\n"
		adminTLS       = "admin.enableServer=true\nadmin.forceHttps=true\nssl.quorum.keyStore.location=/k\nssl.quorum.trustStore.location=/t\n"
	)
	for line, c := range map[string]struct{ matters, harmless []string }{
		"ssl.crl=true": {
			[]string{clientTLS, "client.secure=true\n", noCertificates + adminTLS + "admin.needClientAuth=true\n"},
			[]string{"", peerTLS, noCertificates},
		},
		"ssl.quorum.ocsp=true":           {[]string{peerTLS, adminTLS}, []string{"", clientTLS}},
		"ssl.context.supplier.class=a.B": {[]string{clientTLS, noCertificates}, []string{"", peerTLS}},
		"ssl.keyStore.type=BCFKS":        {[]string{clientTLS}, []string{""}},
		"authProvider.1=a.B":             {[]string{clientTLS}, []string{"", noCertificates}},
		"audit.impl.class=a.B":           {[]string{"audit.enable=true\n"}, []string{"", "audit.enable=true\naudit.file=/a\n"}},
		"admin.commandURL=commands":      {[]string{"admin.enableServer=true\n"}, []string{"admin.enableServer=false\n"}},
		"metricsProvider.httpPort=":      {[]string{"metricsProvider.className=" + prometheusProvider + "\n"}, []string{""}},
	} {
		name, _, _ := strings.Cut(line, "=")
		for _, lines := range c.matters {
			if _, _, err := Parse(from("zoo.cfg", threeServers+lines+line)); err == nil || !strings.HasPrefix(err.Error(), "zoo.cfg: "+name) {
				t.Errorf("%s beside %q: got %v, want a refusal", line, lines, err)
			}
		}
		for _, lines := range c.harmless {
			settings := from("zoo.cfg", threeServers+lines+line)
			if _, warnings, err := Parse(settings); err != nil || len(warnings) != 1 || !strings.HasPrefix(warnings[0], "zoo.cfg: "+name) {
				t.Errorf("%s beside %q: got %q, %v; want one warning", line, lines, warnings, err)
			}
			checkMerge(t, settings)
		}
	}
}

func TestApachesOwnAuditLoggersAreAccepted(t *testing.T) {
	for _, class := range []string{"Slf4jAuditLogger", "Log4jAuditLogger"} {
		if verdict := verdictOn("audit.impl.class=org.apache.zookeeper.audit." + class); verdict != "" {
			t.Errorf("%s: %s", class, verdict)
		}
	}
}
