// Package wire is the protocol between the supervisor and a sandbox. Both are one binary, so it
// has one version. The supervisor believes nothing that a sandbox says about sizes or owners.
package wire

import (
	"time"

	"github.com/foreshore-go/foreshore/internal/codec"
)

// Greeting comes before a sandbox's first message, and carries the protocol's version.
const Greeting = "foreshore-workers/1\n"

// Sizes in bytes.
const (
	MaxChunk    = 64 << 10  // of Data that a sandbox sends
	MaxTexts    = 256 << 10 // of all Texts in a message about a request, as TextsSize counts
	MaxLogLine  = 8 << 10
	MaxUpward   = MaxChunk + MaxTexts + 1024 // of a message from a sandbox
	MaxDownward = 32 << 20                   // of a message to one
)

// MaxCalls is how many calls a tenant may have in flight.
const MaxCalls = 4096

// Kind says what a message means, and which of its fields count.
type Kind int64

// From the supervisor.
const (
	Load    Kind = iota + 1 // Data: source. Texts: a Spec in JSON
	Unload                  //
	Request                 // Texts: method, URL. Data: fields, a name or a value on each line. Body
	Reply                   // to Call
	Reject                  // to Call. Texts: why
	Leave                   // the visitor has gone, so only waitUntil keeps the exchange going
	Cancel                  // the exchange is over
	Ping                    //
)

// From a sandbox. core.js repeats some of these numbers, so add new ones last.
const (
	Hello   Kind = iota + 32 // Texts: what is missing from its confinement
	Pong                     //
	Loaded                   // Length: bytes of memory
	Respond                  // Number: status. Texts: encoding mode, fields. Body
	Fail                     // Number: Cause. Texts: message, stack. With no Exchange, loading failed
	Done                     // Number: nanoseconds of CPU. Length: bytes of memory. With no Exchange, the tenant is unloaded
	Log                      // Number: slog level. Texts: line, stack
	Fault                    // Number: Cause. Texts: message. The tenant has spoilt the process
	Discard                  // Body will not be read
	End                      // Body is whole, or Texts says why not
	Abort                    // Call is no longer wanted

	// The calls, which get a Reply or a Reject.
	Fetch // Texts: method, URL, redirect mode, fields. Body → Number: status. Length: redirects. Texts: reason, URL, fields. Body
	Read  // Body → Data. Number: 1 at the end
	Write // Body, Data →
	Get   // Texts: binding, key → Number: 1 if found. Data
	List  // Texts: binding, prefix, after. Number: limit → Texts: keys. Number: 1 if that is all

	Grown // Length: bytes of memory, while the tenant is at work
)

// IsCall reports whether a message of this kind gets an answer.
func (k Kind) IsCall() bool { return k >= Fetch && k <= List }

// Values of Message.Body. One above NoBody names a body that the supervisor holds, and one below
// Inline a body that the script will write, of Length bytes if that is not negative.
const (
	NoBody = 0
	Inline = -1 // in Data
)

// Cause is why a request failed.
type Cause int64

// The causes. Those after Crashed arise only in the supervisor.
const (
	Exception       Cause = iota + 1
	ExceptionToPass       // after passThroughOnException
	NoResponse
	OutOfCPU
	OutOfMemory
	Hung
	Crashed
	OutOfTime
	Busy
	Loop
	TooLarge
	Crowded
	Lost
)

// Message is all that crosses the pipe. Header fields are names and values in turn.
type Message struct {
	Kind                   Kind
	Tenant, Exchange, Call int64
	Number, Body, Length   int64
	Texts                  []string
	Data                   []byte
}

// Text returns one of Texts, or "" if there are too few.
func (m *Message) Text(i int) string {
	if i < len(m.Texts) {
		return m.Texts[i]
	}
	return ""
}

// TextsFrom returns Texts without the first i.
func (m *Message) TextsFrom(i int) []string { return m.Texts[min(i, len(m.Texts)):] }

// TextsSize is at least what texts take in a message.
func TextsSize(texts []string) int {
	size := 0
	for _, text := range texts {
		size += len(text) + 4
	}
	return size
}

// Spec is what a tenant needs beside its source.
type Spec struct {
	File       string
	Env        []string // names and values in turn
	KV         []string
	Memory     int64
	CPUTime    time.Duration
	StackDepth int
}

func (m *Message) numbers() [6]*int64 {
	return [...]*int64{&m.Tenant, &m.Exchange, &m.Call, &m.Number, &m.Body, &m.Length}
}

func (m *Message) encodeHead(e *codec.Encoder) {
	e.Int(int64(m.Kind))
	for _, n := range m.numbers() {
		e.Int(*n)
	}
	e.List(m.Texts)
}

func (m *Message) decodeHead(head []byte) error {
	d := codec.NewDecoder(head)
	m.Kind = Kind(d.Int())
	for _, n := range m.numbers() {
		*n = d.Int()
	}
	m.Texts = d.List()
	return d.Finish()
}
