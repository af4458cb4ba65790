package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
)

func applyCommand() *cobra.Command {
	var (
		request plane.Apply
		dataDir string
	)
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Make a file's sites the ones that every node serves",
		Long: `Make a file's sites, and the files that they name, the ones that every node serves.

It shows the difference, follows the stages, and fails if the change is rolled back.
Interrupting it does not stop the rollout. The file's node section is not applied.`,
		Example: `  edge-node apply edge.yaml --dry-run
  edge-node apply edge.yaml -m "Block /admin"`,
		Args: arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := config.LoadSites(args[0])
			if err != nil {
				return err
			}
			ctx, say := cmd.Context(), printer(cmd)
			if request.Change, err = control.ChangeTo(ctx, dataDir, c.Bundle); err != nil {
				return err
			}
			changed := slices.DeleteFunc(slices.Clone(c.Sites), func(s config.Site) bool { return request.Sites[s.Name] == config.Hash{} })
			if err := edgecode.Check(ctx, filepath.Dir(args[0]), changed); err != nil {
				return err
			}
			own, err := control.Query[plane.Stats](ctx, dataDir, plane.StatsPath)
			if section := c.Bundle.NodeSection; err == nil && section != (config.Hash{}) && section != own.NodeSection {
				say(`the node section is not the one that this node started with, and takes effect only at a restart or an "edge-node upgrade"`)
			}
			what := "sites"
			if len(c.Zones) > 0 {
				what = "sites and zones"
			}
			say(fmt.Sprintf("the %s of %s: %d in all, and %d different from the stable version", what, args[0], len(c.Bundle.Sites), len(request.Sites)))
			return control.Command(ctx, dataDir, plane.ApplyPath, request, say)
		},
	}
	addIntentFlags(cmd, &request.Intent)
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show the difference")
	cmd.Flags().BoolVar(&request.Emergency, "emergency", false, "send it to every node at once, with no stages (needs --message)")
	addDataDirFlag(cmd, &dataDir)
	return cmd
}

func addIntentFlags(cmd *cobra.Command, intent *plane.Intent) {
	addAuthorFlag(cmd, &intent.Author)
	cmd.Flags().StringVarP(&intent.Message, "message", "m", "", "what the history says of the change, in `TEXT`")
	cmd.Flags().BoolVar(&intent.SkipTraffic, "skip-traffic", false, "pass stages without comparing requests or asking Prometheus, as for a site that has none")
}

func addAuthorFlag(cmd *cobra.Command, into *string) {
	name := ""
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	cmd.Flags().StringVar(into, "author", cmp.Or(os.Getenv("SUDO_USER"), name), "the `NAME` that the history records")
}

// printable keeps text from other people and other nodes from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

func printer(cmd *cobra.Command) func(string) {
	return func(line string) { fmt.Fprintln(cmd.OutOrStdout(), printable(line)) }
}
