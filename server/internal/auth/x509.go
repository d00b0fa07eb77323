package auth

// Certified gives p the subject of a certificate that TLS has verified.
func (p *Principal) Certified(subject string) {
	p.subject, p.proofs = &subject, nil
	p.superSubject = subject != "" && subject == p.cfg.X509.SuperUser
}

// hasSubject reports whether p has an id that ACLs can name in the x509 scheme.
func (p *Principal) hasSubject() bool { return p.subject != nil && p.cfg.X509.Enabled }
