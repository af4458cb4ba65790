package config

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/goccy/go-yaml/token"

	"github.com/foreshore-go/foreshore/waf"
)

// ownRules gathers a site's rules and lists, with the places that their faults are reported at.
type ownRules struct {
	rules               []waf.Rule
	places, expressions []value
	lists               []*waf.List
	ids, names          claims
}

func (d *decoder) ownRule(v value, own *ownRules) {
	var (
		r          waf.Rule
		expression value
		faults     = len(d.problems)
	)
	d.mapping(v, fields{
		"id":          d.claim(own.ids, "rule ID", &r.ID, parseName),
		"description": scalar(d, &r.Description, asIs),
		"expression": func(v value) {
			expression = v
			scalar(d, &r.Expression, asIs)(v)
		},
		"action":   scalar(d, &r.Action, oneOf(map[string]waf.Action{"block": waf.Block, "log": waf.Log, "allow": waf.Allow, "skip": waf.Skip})),
		"skip":     d.texts(&r.Skip, maxNames, asIs),
		"simulate": scalar(d, &r.Simulate, parseBool),
		"response": d.section(fields{
			"status":  scalar(d, &r.Response.Status, countBetween(200, 599)),
			"body":    scalar(d, &r.Response.Body, asIs),
			"headers": func(v value) { r.Response.Header = d.headers(v) },
		}),
	}, "id", "expression", "action")
	if len(d.problems) > faults { // its expression is still checked
		r = waf.Rule{ID: fmt.Sprintf("at-index-%d", len(own.rules)), Expression: r.Expression, Action: waf.Log}
	}
	if r.Expression != "" {
		own.rules, own.places, own.expressions = append(own.rules, r), append(own.places, v), append(own.expressions, expression)
	}
}

func (d *decoder) headers(v value) http.Header {
	header := http.Header{}
	d.texts(new([]string), 100, func(line string) (string, error) {
		name, content, found := strings.Cut(line, ":")
		if !found {
			return "", fmt.Errorf("%q is not a header: write it as in \"Content-Type: text/html\", with the quotes", line)
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(content))
		return line, nil
	})(v)
	return header
}

func (d *decoder) namedList(v value, own *ownRules) {
	var (
		name          string
		items, inFile []string
	)
	d.mapping(v, fields{
		"name":  d.claim(own.names, "list name", &name, parseName),
		"items": d.texts(&items, maxValues, asIs),
		"file":  scalar(d, &inFile, d.listFile),
	}, "name")
	if name != "" {
		own.lists = append(own.lists, waf.NewList(name, append(items, inFile...)))
	}
}

// listFile reads one item a line. A # starts a comment, at the start of a line or after a blank.
func (d *decoder) listFile(text string) (items []string, err error) {
	content, err := d.listContent(text, d.siteFile)
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(" "+strings.ReplaceAll(line, "\t#", " #"), " #")
		if line = strings.TrimSpace(line); line != "" {
			items = append(items, line)
		}
	}
	return items, err
}

func (d *decoder) compileOwn(v value, own *ownRules) *waf.Ruleset {
	ruleset, err := waf.Compile(own.rules, own.lists...)
	faults, _ := errors.AsType[*waf.CompileError](err)
	for i := 0; faults != nil && i < len(faults.Problems); i++ {
		switch p := faults.Problems[i]; {
		case p.Index < 0 || p.Index >= len(own.rules):
			d.fail(v, "%s", p.Reason)
		case p.Line == 0:
			d.fail(own.places[p.Index], "%s", p)
		default:
			d.failInExpression(own.expressions[p.Index], own.rules[p.Index].Expression, p)
		}
	}
	return ruleset
}

// failInExpression points into the file where the expression stands there as it is, on one line.
func (d *decoder) failInExpression(v value, expression string, p waf.Problem) {
	line, column := v.place()
	written := v.node.GetToken()
	if !strings.Contains(written.Origin, expression) || written.Value != expression || strings.Contains(expression, "\n") {
		d.fail(v, "expression, line %d, column %d: %s", p.Line, p.Column, p.Reason)
		return
	}
	if written.Type == token.SingleQuoteType || written.Type == token.DoubleQuoteType {
		column++
	}
	d.failAt(line, column+p.Column-1, "expression: %s", p.Reason)
}
