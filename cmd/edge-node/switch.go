package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

var (
	switchBlocks = []string{
		site.FloodsBlock, site.HTTPFloodsBlock, site.SheddingBlock, site.BotsBlock, site.WAFBlock, site.RuleBlock, site.RateLimitBlock, site.CacheBlock,
	}
	switchStates = []string{"off", "on", "reset"}
)

func switchCommand() *cobra.Command {
	var (
		request  plane.Flip
		dataDir  string
		isStaged bool
	)
	cmd := &cobra.Command{
		Use:   "switch [(BLOCK | rule ID | ratelimit ID) (off | on | reset)]",
		Short: "Turn a block or a rule off or on",
		Long: `Turn a block or a firewall rule off or on, over what the configuration says. "reset" takes a
switch away again, and with no arguments it lists them.

The blocks are floods (of packets), httpfloods, shedding, bots, waf, ratelimit and cache.

A switch is for this node alone unless you say otherwise. Such a switch needs no other node, outlasts
a restart, and overrules one that was set for all.`,
		Example: `  edge-node switch rule 942100 off --site shop
  edge-node switch waf off --everywhere -m "It blocks checkout"
  edge-node switch waf reset --staged`,
		ValidArgsFunction: completeFlip,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return listSwitches(cmd, dataDir)
			}
			if err := parseFlip(args, &request); err != nil {
				return fmt.Errorf("%w: use \"%s\"", err, cmd.UseLine())
			}
			route := plane.LocalSwitchPath
			if isStaged || request.Emergency {
				route = plane.SharedSwitchPath
			}
			return control.Command(cmd.Context(), dataDir, route, request, printer(cmd))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Switch.Site, "site", "", "only for the site with this `NAME`")
	flags.BoolVar(&isStaged, "staged", false, "for every node, through the stages")
	flags.BoolVar(&request.Emergency, "everywhere", false, "for every node at once, which aborts any rollout in progress")
	cmd.MarkFlagsMutuallyExclusive("staged", "everywhere")
	addIntentFlags(cmd, &request.Intent)
	addDataDirFlag(cmd, &dataDir)
	return cmd
}

func parseFlip(args []string, into *plane.Flip) error {
	block, state, wanted := strings.ToLower(args[0]), strings.ToLower(args[len(args)-1]), 2
	if block == site.RuleBlock || block == site.RateLimitBlock && len(args) > 2 {
		wanted = 3
	}
	switch {
	case !slices.Contains(switchBlocks, block):
		return fmt.Errorf("%q cannot be switched", args[0])
	case len(args) != wanted:
		return errors.New("wrong number of arguments")
	case !slices.Contains(switchStates, state):
		return fmt.Errorf("%q is not off, on or reset", args[len(args)-1])
	case wanted == 3:
		into.Switch.Rule = args[1]
	}
	into.Switch.Block, into.Switch.On, into.Reset = block, state == "on", state == "reset"
	return nil
}

func completeFlip(_ *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		words = switchBlocks
	} else if !slices.Contains(switchStates, args[len(args)-1]) && parseFlip(append(slices.Clip(args), "off"), new(plane.Flip)) == nil {
		words = switchStates
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

func listSwitches(cmd *cobra.Command, dataDir string) error {
	stats, err := control.Query[plane.Stats](cmd.Context(), dataDir, plane.StatsPath)
	if err != nil {
		return err
	}
	lines := describeSwitches(stats)
	if lines == nil {
		lines = []string{"no switch is set"}
	}
	for _, line := range lines {
		printer(cmd)(line)
	}
	return nil
}

func describeSwitches(stats plane.Stats) (lines []string) {
	for _, s := range stats.Switches {
		lines = append(lines, s.String()+", on every node")
	}
	for _, s := range stats.LocalSwitches {
		lines = append(lines, s.String()+", on this node")
	}
	return lines
}
