package admin

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/certs"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/internal/testlab/promised"
)

// populate gives every part of a status one of everything, and no error, so that each metric has a series.
func populate(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		populate(v.Index(0))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		populate(key)
		populate(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if value.CanSet() && field.Name != "Error" {
				populate(value)
			}
		}
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		if one := reflect.ValueOf(1); one.CanConvert(v.Type()) {
			v.Set(one.Convert(v.Type()))
		}
	}
}

func TestPromisedMetrics(t *testing.T) {
	var status control.Status
	populate(reflect.ValueOf(&status).Elem())
	status.TLS.Certificates[0].Source = certs.FromACME
	w := httptest.NewRecorder()
	metricsHandler(func() control.Status { return status }).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, w.Code, w.Body.String())

	metrics, label := map[string]string{}, regexp.MustCompile(`(\w+)="`)
	for _, family := range regexp.MustCompile(`# TYPE (foreshore_\w+) (\w+)\n(.*)`).FindAllStringSubmatch(w.Body.String(), -1) {
		var labels []string
		for _, match := range label.FindAllStringSubmatch(family[3], -1) {
			labels = append(labels, match[1])
		}
		metrics[family[1]] = fmt.Sprintf("%s{%s} %s", family[1], strings.Join(labels, ","), family[2])
	}
	promised.Check(t, "edge-node.metrics", slices.Collect(maps.Values(metrics)))

	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	declaration := regexp.MustCompile(`(?:counter|gauge|describe)\("(\w+)",`)
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, name := range declaration.FindAllStringSubmatch(string(source), -1) {
			assert.NotEmpty(t, metrics["foreshore_"+name[1]], "the status gives %s no series, so nothing holds it", name[1])
		}
	}
}
