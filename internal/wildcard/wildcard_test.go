package wildcard

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAgreesWithRegexpOnAllShortInputs(t *testing.T) {
	words := func(letters string) []string {
		all := []string{""}
		for i := 0; len(all[i]) < 5; i++ {
			for _, c := range letters {
				all = append(all, all[i]+string(c))
			}
		}
		return all
	}
	for _, pattern := range words("ab*") {
		twin := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$")
		for _, text := range words("ab") {
			require.Equal(t, twin.MatchString(text), Match(pattern, text), "%q on %q", pattern, text)
		}
	}
}
