package auth

import "slices"

// LoggedIn gives p the id that a SASL login has proved.
func (p *Principal) LoggedIn(id string) {
	p.login, p.proofs = id, nil
	p.superLogin = slices.Contains(p.cfg.SASL.SuperUsers, id)
}

// hasLogin reports whether p has an id that ACLs can name in the sasl scheme.
func (p *Principal) hasLogin() bool { return p.login != "" && p.cfg.SASL.InACLs }

// isLogin follows Apache, where the user "super" fits every entry of the scheme.
func (p *Principal) isLogin(id string) bool {
	return p.hasLogin() && (id == p.login || p.login == "super" || id != "" && id == p.cfg.SASL.AnyUser)
}
