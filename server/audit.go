package server

import (
	"os"
	"os/user"
	"strconv"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// openAudit has the server act under its Kerberos principal, or else as its process's user.
func (s *Server) openAudit(disk vfs.Disk) (err error) {
	self := strconv.Itoa(os.Getuid())
	if acceptor := s.cfg.Auth.SASL.Acceptor; acceptor != nil && acceptor.Principal() != "" {
		self = acceptor.Principal()
	} else if account, err := user.Current(); err == nil {
		self = account.Username
	}
	s.audit, err = auth.OpenAuditLog(s.cfg.Audit, disk, self, s.logQueue)
	return err
}
