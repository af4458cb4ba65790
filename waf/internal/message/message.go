// Package message presents a request and its response as lists of named values, each made when a rule first asks.
package message

import (
	"net/http"
	"net/netip"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/internal/clientip"
	"github.com/foreshore-go/foreshore/regex"
	"github.com/foreshore-go/foreshore/waf/internal/body"
	"github.com/foreshore-go/foreshore/waf/internal/text"
)

// Geo is where the host says that a client is.
type Geo struct {
	Country, Continent string
	ASN                uint32
}

// Bot is what the host says that a client is.
type Bot struct {
	Score              int
	Verified, Impostor bool
	Name, Purpose, JA4 string
}

// Site is what all the requests of one firewall share.
type Site struct {
	Limits     body.Limits
	UploadSize int
	Trusted    clientip.Trusted
	LookupGeo  func(*http.Request, netip.Addr) Geo
	LookupBot  func(*http.Request, netip.Addr) Bot
	// BufferRoom is how many more bytes of large bodies may be held.
	BufferRoom *atomic.Int64
}

// Faults is a set of reasons why a message was not inspected in full.
type Faults uint8

// The faults.
const (
	BodyTooLarge Faults = 1 << iota
	TooManyValues
	TooDeep
	UnknownEncoding
	Malformed
	BuffersFull
	OutOfWork
	Panicked
	FaultCount = iota
)

// Message is one request under inspection. It is reused, and its strings do not outlive Reset.
type Message struct {
	Request *http.Request
	Site    *Site
	Budget  regex.Budget
	Arena   text.Arena
	// Observing is set while the rules in hand cannot block, and so should not hold up a stream either.
	Observing bool
	// Faults gathers those of each list that is read, until the reader clears it.
	Faults Faults

	lists  [CollectionCount][]text.Pair
	faults [CollectionCount]Faults
	made   uint64 // a bit for each collection

	client                netip.Addr
	geo                   Geo
	bot                   Bot
	lookedUp, lookedUpBot bool

	content content
	parser  body.Parser
}

// Reset lets go of the request.
func (m *Message) Reset() {
	for c := range m.lists {
		if m.made&(1<<c) != 0 {
			m.lists[c], m.faults[c] = text.Recycle(m.lists[c]), 0
		}
	}
	m.Arena.Reset()
	m.parser.Reset()
	m.Request, m.Site, m.Faults, m.made = nil, nil, 0, 0
	m.client, m.geo, m.lookedUp, m.content = netip.Addr{}, Geo{}, false, content{}
	m.bot, m.lookedUpBot = Bot{}, false
}

// Spend takes work from the budget, and reports whether it was there.
func (m *Message) Spend(work int) bool {
	m.Budget -= regex.Budget(work)
	return m.Budget >= 0
}

// Client returns the address of whoever sent the request, which may be invalid.
func (m *Message) Client() netip.Addr {
	if !m.client.IsValid() {
		m.client = m.Site.Trusted.Client(m.Request)
	}
	return m.client
}

// Geo asks the host where the client is, once.
func (m *Message) Geo() *Geo {
	if !m.lookedUp && m.Site.LookupGeo != nil {
		m.geo, m.lookedUp = m.Site.LookupGeo(m.Request, m.Client()), true
	}
	return &m.geo
}

// Bot asks the host what kind of client it is, once.
func (m *Message) Bot() *Bot {
	if !m.lookedUpBot && m.Site.LookupBot != nil {
		m.bot, m.lookedUpBot = m.Site.LookupBot(m.Request, m.Client()), true
	}
	return &m.bot
}

// List returns a collection. Those of the body are empty until ParseBody, and those of the response until they are set.
func (m *Message) List(c Collection) []text.Pair {
	if c.Stage() == RequestBodyStage {
		return m.bodyList(c)
	}
	if m.made&(1<<c) == 0 {
		m.made |= 1 << c
		m.make(c)
	}
	m.Faults |= m.faults[c]
	return m.lists[c]
}

// Value returns the value of a collection that has just one.
func (m *Message) Value(c Collection) string { return m.List(c)[0].Value }

func (m *Message) set(c Collection, value string) []text.Pair {
	m.made |= 1 << c
	m.lists[c] = append(m.lists[c][:0], text.Pair{Value: value})
	return m.lists[c]
}

func (m *Message) add(c Collection, key, value string) {
	if len(m.lists[c]) >= m.Site.Limits.Values {
		m.faults[c] |= TooManyValues
		return
	}
	m.lists[c] = append(m.lists[c], text.Pair{Key: key, Value: value})
}
