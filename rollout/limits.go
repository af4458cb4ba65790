package rollout

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Together these keep each of a controller's records under MaxRecordBytes, however its text is escaped.
const (
	// MaxRecordBytes is the most that a controller puts in one record of its [Store].
	MaxRecordBytes = 1 << 20
	// MaxDataBytes is the most that a [Change] carries. For more, let it carry a hash or an address.
	MaxDataBytes = 4 << 10
	// MaxHistory is how many entries a controller remembers.
	MaxHistory = 64

	maxName     = 128
	maxText     = 512
	maxLabels   = 16
	maxNodes    = 5000
	maxStages   = 16
	maxPlanSize = 64 << 10
	maxUnits    = 1 << 20
	maxWireSize = 128 << 10
)

// checkText insists on UTF-8 because JSON would alter anything else.
func checkText(what, text string, limit int) error {
	switch {
	case len(text) > limit:
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(text), limit)
	case !utf8.ValidString(text):
		return fmt.Errorf("%s is not UTF-8", what)
	}
	return nil
}

func checkName(what, name string) error {
	if name == "" {
		return fmt.Errorf("%s is empty", what)
	}
	return checkText(what, name, maxName)
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fmt.Errorf("there are %d labels, and the limit is %d", len(labels), maxLabels)
	}
	for key, value := range labels {
		if err := checkName("a label's name", key); err != nil {
			return err
		}
		if err := checkText("label "+key, value, maxName); err != nil {
			return err
		}
	}
	return nil
}

// clip shortens a reason, which must get through whatever its length.
func clip(text string) string {
	text = strings.ToValidUTF8(text, "?")
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText-len("…")], "") + "…"
}
