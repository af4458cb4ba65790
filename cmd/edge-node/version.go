package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Long:  "Print this program's version, the Go release that built it, and its system.\n\nIt does not ask a running node, which may be of another version.",
		Args:  arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "edge-node", describeBuild())
			return err
		},
	}
}

// describeBuild relies on the go command, which records the module's version for "go install", and
// in a checkout the tag or a pseudo-version of the commit. So no build needs a linker flag.
func describeBuild() string {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
