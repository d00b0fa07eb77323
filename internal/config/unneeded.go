package config

import (
	"crypto/tls"
	"errors"
	"slices"

	"github.com/paddock-zk/paddock/internal/security/tlsconf"
)

// warnOfUnneeded turns into warnings the refusals of keys that nothing would
// read. Apache starts with such a file, and going on takes no protection away.
func (p *parser) warnOfUnneeded() {
	c, t := &p.cfg, &p.cfg.TLS
	uses := func(family tlsconf.Settings) bool {
		return slices.ContainsFunc(c.StoresInUse(), func(s tlsconf.Settings) bool { return s.Prefix == family.Prefix })
	}
	onlyWarn := func(holds bool, patterns, except, why string) {
		p.errs = slices.DeleteFunc(p.errs, func(err error) bool {
			r, ok := errors.AsType[rejection](err)
			if ok = ok && holds && matches(patterns, r.name) && !matches(except, r.name); ok {
				p.ignore(r.name, "ignored, since "+why+": "+r.cause.Error())
			}
			return ok
		})
	}
	takesTLS := t.HasPort || t.ClientUnified
	checksClients := takesTLS && t.Client.ClientAuth != tls.NoClientCert || c.adminChecksClients()

	onlyWarn(!uses(t.Client) && !c.CommandsUseTLS(), "ssl.*", "ssl.quorum.*", "no client uses TLS")
	onlyWarn(!uses(t.Quorum), "ssl.quorum.*", "", "neither peers nor the admin server use TLS")
	onlyWarn(takesTLS && !checksClients, "ssl.crl ssl.ocsp ssl.authProvider", "", "no client is asked for a certificate")
	// A class of the operator's may be what vets certificates. Any other only grants access.
	onlyWarn(!checksClients, "authProvider.*", "", "its absence lets nobody in")
	onlyWarn(!c.Audit.Enabled, "audit.impl.class", "", "the audit log is off")
	onlyWarn(c.Audit.File != "", "audit.impl.class", "", "events go to audit.file")
	onlyWarn(!c.Admin.Enabled, "admin.*", "admin.enableServer", "the admin server is off")
	onlyWarn(!c.Monitoring.Prometheus, "metricsProvider.http*", "", "there is no port for metrics")
}
