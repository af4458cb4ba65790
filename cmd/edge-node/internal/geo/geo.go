// Package geo tells a client's country and network from MMDB files.
package geo

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/foreshore-go/foreshore/waf"
)

const maxFileSize = 1 << 30

// Database is one file. It is safe for concurrent use.
type Database struct{ reader *maxminddb.Reader }

// Open reads a whole file into memory. Were it mapped, an update in place would crash the node.
func Open(path string) (Database, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Database{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return Database{}, fmt.Errorf("%s is not a file of at most 1 GiB", path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return Database{}, err
	}
	reader, err := maxminddb.OpenBytes(content)
	if err != nil {
		return Database{}, fmt.Errorf("%s is not an MMDB file, or is cut off (%w): if it is an archive, unpack it", path, err)
	}
	return Database{reader}, nil
}

// Lookup takes each field from the first database that has it. It reads the layout of MaxMind and DB-IP, and
// the flat one of IPinfo.
func Lookup(databases []Database, client netip.Addr) (v waf.Geo) {
	for _, db := range databases {
		record := db.reader.Lookup(client)
		if !record.Found() {
			continue
		}
		text := func(key, subkey string) (value string) {
			// A field that is missing or of another type stays unknown.
			if subkey == "" {
				_ = record.DecodePath(&value, key)
			} else {
				_ = record.DecodePath(&value, key, subkey)
			}
			return value
		}
		var number uint32
		_ = record.DecodePath(&number, "autonomous_system_number")
		flatNumber, _ := strconv.ParseUint(strings.TrimPrefix(text("asn", ""), "AS"), 10, 32)
		v.Country = cmp.Or(v.Country, text("country", "iso_code"), text("country_code", ""))
		v.Continent = cmp.Or(v.Continent, text("continent", "code"), text("continent_code", ""))
		v.ASN = cmp.Or(v.ASN, number, uint32(flatNumber))
	}
	return v
}
