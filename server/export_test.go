package server

import "net/http"

// Operations returns the name of each route by its method and path.
func (s *Server) Operations() map[string]string {
	names := map[string]string{}
	for _, r := range s.routes() {
		names[r.method+" "+r.path] = r.name
	}
	return names
}

// Handler is the API without the listener.
func (s *Server) Handler() http.Handler { return s.http.Handler }
