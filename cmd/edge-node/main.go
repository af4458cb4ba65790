// Edge-node puts Foreshore's blocks in front of web sites.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/workers"
)

func main() {
	workers.RunIfChild()
	err := rootCommand().Execute()
	if err == nil {
		return
	}
	if _, inFile := errors.AsType[*config.Error](err); inFile {
		fmt.Fprintln(os.Stderr, err) // each line starts with its place
	} else {
		fmt.Fprintln(os.Stderr, "edge-node:", err)
	}
	os.Exit(1)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "edge-node",
		Short:         "An edge server for your sites",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see \"%s --help\"", err, cmd.CommandPath())
	})
	root.AddCommand(
		serveCommand(), checkCommand(), statusCommand(), purgeCommand(), upgradeCommand(), demoCommand(), replayCommand(), captureCommand(),
		applyCommand(), historyCommand(), rollbackCommand(), rolloutCommand(), switchCommand(), storeCommand(), drainCommand(),
		versionCommand(),
	)
	addCompletion(root)
	return root
}

// arguments accepts exactly count arguments, and otherwise shows how the command is used.
func arguments(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("wrong number of arguments: use \"%s\"", cmd.UseLine())
		}
		return nil
	}
}

func addDataDirFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "data-dir", "", "the node's own `DIR` (default ~/.local/state/edge-node)")
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false) // fingerprints are full of &
	return encoder.Encode(value)
}
