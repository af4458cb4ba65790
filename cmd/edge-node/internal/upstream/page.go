package upstream

import (
	"net/http"

	"github.com/dgryski/go-metro"
)

// page is the hash of a request's method, host and path. The query is left out, as it is the same code that answers.
type page uint64

func pageOf(r *http.Request) page {
	return page(metro.Hash64Str(r.URL.Path, metro.Hash64Str(r.Host, metro.Hash64Str(r.Method, 0))))
}

// pageTable remembers how recent pages fared, to tell a bad page from a bad origin. It needs the balancer's lock.
type pageTable [128]pageRecord

type pageRecord struct {
	page page
	// served are the origins whose last answer was good.
	served    set
	hasFailed bool
}

func (t *pageTable) of(p page) *pageRecord {
	record := &t[p%page(len(t))]
	if record.page != p {
		*record = pageRecord{page: p}
	}
	return record
}

func (t *pageTable) noteServed(p page, m *member) { t.of(p).served |= only(m.index) }

// noteFailed reports whether the failure speaks against the origin: a page that no healthy one serves does so only once.
func (t *pageTable) noteFailed(p page, m *member, healthy set) bool {
	record := t.of(p)
	isNews := !record.hasFailed
	record.served, record.hasFailed = record.served&^only(m.index), true
	return isNews || record.served&healthy != 0
}
