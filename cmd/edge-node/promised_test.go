package main

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/replay"
	"github.com/foreshore-go/foreshore/internal/testlab/promised"
)

func TestPromisedCommands(t *testing.T) {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	promised.Check(t, "edge-node.commands", commandLines(root))
}

func commandLines(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" is also "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		lines = append(lines, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s is also -%s", path, f.Name, f.Shorthand))
		}
	})
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			lines = append(lines, commandLines(sub)...)
		}
	}
	return lines
}

func TestPromisedJSON(t *testing.T) {
	promised.Check(t, "edge-node.json", slices.Concat(
		promised.JSONKeys("status ", reflect.TypeFor[control.Status]()),
		promised.JSONKeys("replay ", reflect.TypeFor[replay.Report]()),
	))
}
