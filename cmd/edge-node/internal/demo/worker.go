package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

//go:embed delivery.js
var deliveryScript []byte

// deliveryDays is by the letters that start a postcode.
const deliveryDays = `{"EC": 1, "ZE": 5}`

func shopWorker() (*config.Worker, error) {
	areas, days, err := config.ParseTable("days.json", []byte(deliveryDays))
	return &config.Worker{
		File: "delivery.js", Source: deliveryScript, Variables: map[string]string{"USUAL_DAYS": "2"},
		Tables: map[string]config.Table{"DAYS": {Keys: areas, Value: func(_ context.Context, i int) ([]byte, error) { return days[i], nil }}},
	}, err
}

func (t *tour) deliver(ctx context.Context) error {
	t.say("A Worker reads the postcode cookie, and puts a date into the page at /bucket.")
	if _, _, err := t.productPage(ctx, ""); err != nil {
		return err
	}
	dates := map[string]bool{}
	for _, postcode := range []string{"EC1A1BB", "ZE10AA"} {
		page, cacheStatus, err := t.productPage(ctx, postcode)
		if err != nil {
			return err
		}
		date := regexp.MustCompile(`Delivery on [\d-]+`).FindString(page)
		if date == "" || dates[date] || !strings.Contains(cacheStatus, "; hit") {
			return fmt.Errorf("the postcode %s got %q with the Cache-Status %q, and not a date of its own in a cached page", postcode, date, cacheStatus)
		}
		dates[date] = true
		t.say("Cookie postcode=%s: %s (Cache-Status: %s)", postcode, date, cacheStatus)
	}
	asked := t.shop.productRequests.Load()
	if t.say("3 visitors, the first with no cookie; requests to the shop: %d", asked); asked != 1 {
		return errors.New("the shop should have had 1")
	}
	return nil
}

func (t *tour) productPage(ctx context.Context, postcode string) (page, cacheStatus string, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.node.Listeners().HTTP+"/bucket", nil)
	if err != nil {
		return "", "", err
	}
	if r.Host = "shop.example"; postcode != "" {
		r.AddCookie(&http.Cookie{Name: "postcode", Value: postcode})
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET /bucket got %d", response.StatusCode)
	}
	return string(data), response.Header.Get("Cache-Status"), err
}
