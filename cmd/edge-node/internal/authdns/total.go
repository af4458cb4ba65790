package authdns

// Queries returns the sum of Stats' queries, at a cost that does not grow with the zones.
func (s *Server) Queries() (total uint64) {
	queries := &s.counters.queries
	for over := range queries {
		for rrtype := range queries[over] {
			for rcode := range queries[over][rrtype] {
				total += queries[over][rrtype][rcode].Load()
			}
		}
	}
	return total
}
