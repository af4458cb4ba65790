package plane

import (
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// certificate writes a file with a certificate and its key, and returns the item that names it.
func (b *bench) certificate(name string, daysLeft int) string {
	chain, key := selfSigned(b.t, &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().AddDate(0, 0, daysLeft)})
	file := rand.Text() + ".pem"
	require.NoError(b.t, os.WriteFile(filepath.Join(b.dir, file), []byte(chain+key), 0o600))
	return fmt.Sprintf("{cert_file: %s, key_file: %[1]s}", file)
}

func TestARollbackDoesNotBringBackAnExpiredCertificateUnasked(t *testing.T) {
	type days map[string]int // left, by the certificate's name
	for name, c := range map[string]struct {
		host           string
		earlier, later days
		isRefused      bool
	}{
		"renewed":                        {"a.example", days{"a.example": -1}, days{"a.example": 90}, true},
		"renewed and renamed":            {"a.example", days{"a.example": -1}, days{"a.example": 90}, true},
		"a wildcard, renewed":            {"*.a.example", days{"*.a.example": -1}, days{"*.a.example": 90}, true},
		"renewed, at a site of any host": {"*", days{"a.example": -1}, days{"*.example": 90}, true},
		"renewed in good time":           {"a.example", days{"a.example": 1}, days{"a.example": 90}, false},
		"expired in both":                {"a.example", days{"a.example": -2}, days{"a.example": -1}, false},
		"another file covers the name":   {"a.example", days{"a.example": -1, "*.example": 9}, days{"a.example": 90}, false},
		"for none of the site's hosts":   {"a.example", days{"a.example": 9, "b.example": -1}, days{"a.example": 90, "b.example": 90}, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			site := func(says string, files days) string {
				var list []string
				for name, left := range files {
					list = append(list, b.certificate(name, left))
				}
				text := b.site("a", says, "certificates: ["+strings.Join(list, ", ")+"]")
				return strings.Replace(text, "[a.example]", fmt.Sprintf("[%q]", c.host), 1) + b.site("b", says, "")
			}
			b.start(site("earlier", c.earlier))
			later := site("later", c.later)
			if strings.Contains(name, "renamed") {
				later = strings.Replace(later, "name: a,", "name: other,", 1)
			}
			require.NoError(t, b.apply(later))
			request := Rollback{Reason: "a test"}
			if c.isRefused {
				assert.ErrorContains(t, b.root().rollBack(t.Context(), request, func(string) {}), "the certificate of site a for ")
				assert.Equal(t, "later", b.get("b"))
				request.AllowExpired = true
			}
			require.NoError(t, b.root().rollBack(t.Context(), request, func(string) {}))
			assert.Equal(t, "earlier", b.get("b"))
		})
	}
}
