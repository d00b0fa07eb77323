package chain

import (
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/server/internal/session"
)

// newPassword returns a random password if the session could then move to any
// member. Otherwise the verifier is empty, and the password is to be derived.
func (t *Term) newPassword() (password session.Password, v session.Verifier) {
	if t.cfg.Sessions.Passwords != config.RandomPasswords || t.AllMembersVerify != nil && !t.AllMembersVerify() {
		return password, ""
	}
	return session.NewPassword()
}

// HasRandomPasswords reports whether an open session accepts a random password alone.
func (s *State) HasRandomPasswords() bool {
	s.RLock()
	defer s.RUnlock()
	for id := range s.tree.Sessions() {
		if v := session.Verifier(s.tree.Verifier(id)); v != "" && !v.AcceptsApachePassword() {
			return true
		}
	}
	return false
}

// checkPassword goes by the sessions that this server has heard of so far.
func (c *Chain) checkPassword(id int64, password []byte) (v session.Verifier, isOwner bool) {
	v, isOpen := c.locals.verifier(id)
	if !isOpen {
		c.state.RLock()
		v, isOpen = session.Verifier(c.tree.Verifier(id)), c.tree.HasSession(id)
		c.state.RUnlock()
	}
	return v, isOpen && v.Accepts(c.cfg.Sessions.Secret, id, password)
}

// handBackApachePassword readies a session with a random password for a move to
// Apache. Every member must accept the new password before the client has it.
func (t *Term) handBackApachePassword(client *Client, v session.Verifier) error {
	client.Password = session.ApachePassword(client.Session)
	if v.AcceptsApachePassword() {
		return nil
	}
	return t.orderAndWait(func() { t.route.openSession(client.Session, client.Timeout, v.WithApachePassword()) })
}
