package native

import (
	"testing"

	"github.com/nlnwa/whatwg-url/url"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACommonURLTakesTheShortWay(t *testing.T) {
	assert.NotNil(t, plainParts("https://www.shop-1.example/a/b.html?q=x%20y&r=1"))
}

func FuzzPlainPartsAgreeWithTheParser(f *testing.F) {
	for _, host := range []string{"a.example", "A.example", "a.1", "1.2.3.4", "a.0x1", "xn--a.b", "a..b", "a.b.", "-a.b-", "a:80", "u@a", ""} {
		for _, rest := range []string{"", "/", "//", "/a/../b", "/a/%2E/b", "/a%", "/?", "/a??b/../c", "/a?b='", "/a#b", "/a b", "/a\\b", "/a^|"} {
			f.Add("http://" + host + rest)
		}
	}
	f.Fuzz(func(t *testing.T, href string) {
		if parts := plainParts(href); parts != nil {
			u, err := url.Parse(href)
			require.NoError(t, err)
			require.Equal(t, partsOf(u), parts)
		}
	})
}
