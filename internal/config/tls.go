package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
)

// TLS holds the settings of TLS, and says where it is spoken.
type TLS struct {
	Client        tlsconf.Settings
	HasPort       bool   // There is a port for clients that takes TLS alone.
	Address       string // Of that port. Empty means every interface.
	Port          int
	ClientUnified bool   // The ordinary client port takes plain text and TLS.
	Commands      string // Whether commands speak TLS: "true", "false" or empty.

	Quorum        tlsconf.Settings // For peers and the admin port.
	QuorumDials   bool             // A member calls its peers with TLS.
	QuorumUnified bool             // Its peer ports take plain text and TLS.
}

// X509 holds the settings of the x509 scheme.
type X509 struct {
	Enabled   bool
	SuperUser string
}

// tlsKeys lists the keys of TLS, bound to c.
func tlsKeys(c *Config) []key {
	t := &c.TLS
	t.Client.Prefix, t.Quorum.Prefix = "ssl.", "ssl.quorum."
	return slices.Concat(familyKeys(&t.Client, false), familyKeys(&t.Quorum, true), []key{
		{"secureClientPort", "", t.setPort},
		{"secureClientPortAddress", "", address(&t.Address)},
		{"client.portUnification", "false", boolean(&t.ClientUnified)},
		{"client.certReload", "true", boolean(&t.Client.Reload)},
		{"client.secure", "", choice(&t.Commands, "true", "false")},
		{"ssl.authProvider", "x509", only("x509", "Paddock cannot load a Java class to name its clients; remove it to use the x509 scheme")},
		{"X509AuthenticationProvider.superUser", "", c.Auth.X509.setSuperUser},

		{"sslQuorum", "false", boolean(&t.QuorumDials)},
		{"portUnification", "false", boolean(&t.QuorumUnified)},
		{"sslQuorumReloadCertFiles", "true", boolean(&t.Quorum.Reload)},
	})
}

func (t *TLS) setPort(value string) error {
	if t.HasPort = value != ""; !t.HasPort {
		return nil
	}
	return number(&t.Port, 1, decimal(0, 65535))(value)
}

func (x *X509) setSuperUser(value string) error {
	if !tlsconf.IsValidDN(value) {
		return errors.New("not a certificate's subject; write it as whoami prints it, like CN=admin,O=Example")
	}
	x.SuperUser = value
	return nil
}

// familyKeys lists the keys that ssl.* and ssl.quorum.* share.
func familyKeys(s *tlsconf.Settings, forPeers bool) []key {
	const noRevocation = "Paddock does not check whether certificates are revoked; remove it only if short-lived ones will do instead"
	family := slices.Concat(storeKeys("keyStore.", &s.KeyStore), storeKeys("trustStore.", &s.TrustStore), []key{
		{"protocol", "TLS", protocol(s, forPeers)},
		{"enabledProtocols", "", enabledProtocols(s)},
		{"ciphersuites", "", cipherSuites(s)},
		{"clientAuth", "need", clientAuth(&s.ClientAuth)},
		{"hostnameVerification", "true", boolean(&s.VerifyHosts)},
		{"clientHostnameVerification", fmt.Sprint(forPeers), boolean(&s.VerifyCallerHosts)},
		{"allowReverseDnsLookup", "false", boolean(&s.ReverseDNS)},
		{"crl", "false", only("false", noRevocation)},
		{"ocsp", "false", only("false", noRevocation)},
		{"context.supplier.class", "", only("", "Paddock cannot load a Java class; give a key store and a trust store instead")},
	})
	for i := range family {
		family[i].name = s.Prefix + family[i].name
	}
	return family
}

func storeKeys(prefix string, store *tlsconf.Store) []key {
	return []key{
		{prefix + "location", "", text(&store.Path)},
		{prefix + "password", "", text(&store.Password)},
		{prefix + "passwordPath", "", text(&store.PasswordFile)},
		// The type is not stored, as a store's first bytes say it.
		{prefix + "type", "", only("PEM PKCS12 JKS", "Paddock reads PEM, PKCS12 and JKS stores; convert this one with keytool -importkeystore")},
	}
}

// only refuses every value but the space-separated ones, or none.
func only(allowed, refusal string) setter {
	return func(value string) error {
		if value != "" && choice(new(string), strings.Fields(allowed)...)(value) != nil {
			return errors.New(refusal)
		}
		return nil
	}
}

func clientAuth(field *tls.ClientAuthType) setter {
	kinds := map[string]tls.ClientAuthType{"need": tls.RequireAndVerifyClientCert, "want": tls.VerifyClientCertIfGiven, "none": tls.NoClientCert}
	return func(value string) error {
		chosen, err := base.ParseChoice(cmp.Or(value, "need"), "need", "want", "none")
		if err == nil {
			*field = kinds[chosen]
		}
		return err
	}
}

// protocol names the newest version and, on Apache's client port, the oldest too.
func protocol(s *tlsconf.Settings, forPeers bool) setter {
	return func(value string) error {
		chosen, err := base.ParseChoice(value, "TLS", "TLSv1.2", "TLSv1.3")
		s.MinVersion, s.MaxVersion = tls.VersionTLS12, tls.VersionTLS13
		if chosen == "TLSv1.2" {
			s.MaxVersion = tls.VersionTLS12
		} else if chosen == "TLSv1.3" && !forPeers {
			s.MinVersion = tls.VersionTLS13
		}
		return err
	}
}

func enabledProtocols(s *tlsconf.Settings) setter {
	return func(value string) error {
		var versions []uint16
		for _, name := range listedNames(value) {
			switch strings.ToLower(name) {
			case "tlsv1.2":
				versions = append(versions, tls.VersionTLS12)
			case "tlsv1.3":
				versions = append(versions, tls.VersionTLS13)
			case "tlsv1", "tlsv1.1": // Java turns these off too.
			default:
				return fmt.Errorf("%.40q is not a version of TLS; write the list like TLSv1.3,TLSv1.2", name)
			}
		}
		if versions != nil {
			s.MinVersion, s.MaxVersion = slices.Min(versions), slices.Max(versions)
		} else if value != "" {
			return errors.New("these versions are unsafe; add TLSv1.2 or TLSv1.3")
		}
		return nil
	}
}

// cipherSuites passes over the names that Go lacks or holds unsafe. As in Java, a
// version of TLS that is left with no suite is off.
func cipherSuites(s *tlsconf.Settings) setter {
	return func(value string) error {
		if value == "" {
			return nil
		}
		var listed13, omitted13 []string
		names := listedNames(value)
		s.CipherSuites = nil
		for _, suite := range tls.CipherSuites() {
			switch is13, listed := slices.Contains(suite.SupportedVersions, tls.VersionTLS13), slices.Contains(names, suite.Name); {
			case is13 && listed:
				listed13 = append(listed13, suite.Name)
			case is13:
				omitted13 = append(omitted13, suite.Name)
			case listed:
				s.CipherSuites = append(s.CipherSuites, suite.ID)
			}
		}
		if listed13 == nil {
			s.MaxVersion = tls.VersionTLS12
		}
		if s.CipherSuites == nil {
			s.MinVersion = tls.VersionTLS13
		}
		switch omitted := strings.Join(omitted13, ","); {
		case s.MinVersion > s.MaxVersion:
			return errors.New("none of these is a suite that Paddock has for the enabled versions of TLS; add one from docs/security.md")
		case s.MaxVersion == tls.VersionTLS13 && omitted != "": // None of the three is weak.
			return substitute{value + "," + omitted, fmt.Sprintf("the suites of TLS 1.3 are on or off together, so %s is on too; "+
				"add that, or remove %s", omitted, strings.Join(listed13, ","))}
		}
		return nil
	}
}

func listedNames(value string) []string {
	return strings.Fields(strings.ReplaceAll(value, ",", " "))
}

// checkClientTLS sees that a port which takes TLS has the stores that it needs.
func (p *parser) checkClientTLS() {
	t := &p.cfg.TLS
	needsTrust := t.Client.ClientAuth == tls.RequireAndVerifyClientCert
	switch {
	case t.HasPort && !p.rejected["secureClientPort"]:
		p.requireStores("secureClientPort", &t.Client, needsTrust)
	case t.ClientUnified:
		t.ClientUnified = p.canUnify("client.portUnification", &t.Client, needsTrust)
	}
	if !t.HasPort && p.given("secureClientPortAddress") {
		p.reject("secureClientPortAddress", errors.New("there is no such port; set secureClientPort, or remove it"))
	}
	if t.HasPort || t.ClientUnified {
		p.cfg.Auth.X509.Enabled = true
	}
}

// checkQuorumTLS does the same for a member's peer ports.
func (p *parser) checkQuorumTLS() {
	t := &p.cfg.TLS
	switch {
	case p.cfg.Ensemble == nil:
		t.QuorumDials, t.QuorumUnified = false, false
	case t.QuorumDials:
		p.requireStores("sslQuorum", &t.Quorum, true)
	case t.QuorumUnified:
		t.QuorumUnified = p.canUnify("portUnification", &t.Quorum, true)
	}
}

// canUnify reports whether ports that take plain text anyway can take TLS too.
func (p *parser) canUnify(askingKey string, s *tlsconf.Settings, needsTrust bool) bool {
	if keyStore := s.Prefix + "keyStore.location"; s.KeyStore.Path == "" && !p.rejected[keyStore] {
		p.ignore(askingKey, "plain text alone is taken, as "+keyStore+" is not set")
		return false
	}
	p.requireStores(askingKey, s, needsTrust)
	return true
}

func (c *Config) adminUsesTLS() bool {
	return c.Admin.Enabled && (c.Admin.ForceHTTPS || c.Admin.Unified)
}

func (c *Config) adminChecksClients() bool { return c.adminUsesTLS() && c.Admin.NeedClientAuth }

// StoresInUse returns the families of settings whose stores a server opens.
func (c *Config) StoresInUse() (families []tlsconf.Settings) {
	t := &c.TLS
	if t.HasPort || t.ClientUnified {
		families = append(families, t.Client)
	} else if c.adminChecksClients() {
		families = append(families, tlsconf.Settings{Prefix: t.Client.Prefix, TrustStore: t.Client.TrustStore})
	}
	if t.QuorumDials || t.QuorumUnified || c.adminUsesTLS() {
		families = append(families, t.Quorum)
	}
	return families
}

func (p *parser) requireStores(askingKey string, s *tlsconf.Settings, needsTrust bool) {
	keyStore, trustStore := s.Prefix+"keyStore.location", s.Prefix+"trustStore.location"
	if s.KeyStore.Path == "" && !p.rejected[keyStore] {
		p.reject(askingKey, fmt.Errorf("TLS needs this server's key and certificate; set %s", keyStore))
	} else if needsTrust && s.TrustStore.Path == "" && !p.rejected[trustStore] {
		p.reject(askingKey, fmt.Errorf("nothing says whose certificates to trust; set %s", trustStore))
	}
}
