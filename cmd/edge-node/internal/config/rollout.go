package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/rollout"
)

// The labels by which stages choose nodes.
const (
	StageLabel      = "stage"
	DataCentreLabel = "data_centre"
	NameLabel       = "node"
	// DefaultStage is the stage of a node that names none.
	DefaultStage = "default"
)

// DefaultSoak is how long a stage is watched, unless it says.
const DefaultSoak = time.Minute

func (d *decoder) plan(v value, p *rollout.Plan) {
	faults := len(d.problems)
	d.mapping(v, fields{
		"stages":               listOf(d, &p.Stages, 1, 16, d.stage),
		"deadline":             scalar(d, &p.Deadline, parseDuration),
		"skip_traffic":         scalar(d, &p.SkipTraffic, parseBool),
		"min_requests":         scalar(d, &p.MinRequests, parseMinRequests),
		"max_failure_increase": scalar(d, &p.MaxFailureIncrease, parseShare),
		"max_latency_ratio":    scalar(d, &p.MaxCostRatio, numberBetween(1, 1000)),
		"latency_slack":        scalar(d, &p.CostSlack, parseDuration),
	})
	if err := p.Validate(); err != nil && len(d.problems) == faults {
		d.fail(v, "%s", strings.NewReplacer("rollout: ", "", "node and unit", "node and site").Replace(err.Error()))
	}
}

func (d *decoder) stage(v value, s *rollout.Stage) {
	label := func(name string) func(value) {
		return func(v value) {
			var text string
			if scalar(d, &text, parseName)(v); s.Labels == nil {
				s.Labels = map[string]string{}
			}
			s.Labels[name] = text
		}
	}
	s.Soak = DefaultSoak
	d.mapping(v, fields{
		"name":          scalar(d, &s.Name, parseName),
		StageLabel:      label(StageLabel),
		DataCentreLabel: label(DataCentreLabel),
		NameLabel:       label(NameLabel),
		"nodes_percent": scalar(d, &s.Percent, parsePercent),
		"sites":         d.texts(&s.Units, maxNames, parseName),
		"sites_percent": scalar(d, &s.UnitPercent, parsePercent),
		"soak":          scalar(d, &s.Soak, parseDuration),
	})
}

func (d *decoder) prometheusGate(v value, p *rollout.PrometheusOptions) {
	faults := len(d.problems)
	d.mapping(v, fields{
		"url":                  scalar(d, &p.URL, asIs),
		"requests":             scalar(d, &p.Requests, asIs),
		"failures":             scalar(d, &p.Failures, asIs),
		"min_requests":         scalar(d, &p.MinRequests, parseMinRequests),
		"max_failure_increase": scalar(d, &p.MaxFailureIncrease, parseShare),
	}, "url", "requests", "failures")
	if _, err := rollout.NewPrometheusGate(*p); err != nil && len(d.problems) == faults {
		d.fail(v, "%s", strings.NewReplacer("rollout: ", "", "Requests and Failures", "requests and failures").Replace(err.Error()))
	}
}

func parseMinRequests(text string) (uint64, error) {
	count, err := countUpTo(maxCount)(text)
	return uint64(count), err
}

func numberBetween(least, most float64) func(string) (float64, error) {
	return func(text string) (float64, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || number < least || number > most {
			return 0, fmt.Errorf("%q is not a number from %g to %g", text, least, most)
		}
		return number, nil
	}
}

func parsePercent(text string) (float64, error) {
	return numberBetween(0.01, 100)(strings.TrimSpace(strings.TrimSuffix(text, "%")))
}

// parseShare insists on the sign, since 0.5 could mean either.
func parseShare(text string) (float64, error) {
	if !strings.HasSuffix(text, "%") {
		return 0, fmt.Errorf("%q is not a percentage: write it as in 1%%", text)
	}
	percent, err := parsePercent(text)
	return percent / 100, err
}
