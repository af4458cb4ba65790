package election

import (
	"maps"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/internal/codec"
)

// Message goes to the server that decides, and comes back from it. The protocol around it carries the version.
type Message struct {
	// DataCentre is empty if there is no report.
	DataCentre string
	Report     Report
	// Made is that of the sender's plan, which is sent only to one that has an older.
	Made time.Time
	Plan *Plan
}

// Encode returns the message's wire form.
func (m *Message) Encode() []byte {
	var e codec.Encoder
	e.Text(m.DataCentre)
	e.Int(int64(len(m.Report)))
	for _, origin := range slices.Sorted(maps.Keys(m.Report)) {
		e.Text(origin)
		e.Int(int64(m.Report[origin]))
	}
	e.Time(m.Made)
	if e.Bool(m.Plan != nil); m.Plan == nil {
		return e
	}
	e.Int(int64(len(m.Plan.Choices)))
	for _, origin := range slices.Sorted(maps.Keys(m.Plan.Choices)) {
		c := m.Plan.Choices[origin]
		e.Text(origin)
		e.Text(c.Upper)
		e.Text(c.Fallback)
		e.Int(int64(c.Latency))
		e.Time(c.Revisited)
		e.Int(int64(c.Among))
	}
	return e
}

// Decode undoes Encode.
func Decode(data []byte) (Message, error) {
	d := codec.NewDecoder(data)
	m := Message{DataCentre: d.Text(), Report: Report{}}
	for range d.Count() {
		origin := d.Text()
		m.Report[origin] = time.Duration(d.Int())
	}
	if m.Made = d.Time(); d.Bool() {
		m.Plan = &Plan{Made: m.Made, Choices: map[string]Choice{}}
		for range d.Count() {
			origin := d.Text()
			m.Plan.Choices[origin] = Choice{d.Text(), d.Text(), time.Duration(d.Int()), d.Time(), int(d.Int())}
		}
	}
	return m, d.Finish()
}
