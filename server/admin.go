package server

// AdminAddr returns the host:port of the admin server, or "" if there is none.
// The setting "admin.serverPort": "0" starts one on a free port.
func (s *Server) AdminAddr() string { return s.admin.Addr() }
