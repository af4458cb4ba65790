package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
)

func upgradeCommand() *cobra.Command {
	var (
		dataDir string
		request control.UpgradeRequest
	)
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Replace a running node's binary, and drop no connection",
		Long: `Replace a running node's binary, and drop no connection.

The node starts the new binary with its own arguments, and hands its listeners over. Open
connections finish on the old process. If the new one fails, the old one goes on serving,
and this command says why.`,
		Example: "  edge-node upgrade\n  edge-node upgrade --binary /opt/edge-node/2.1/edge-node --timeout 2m",
		Args:    arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if runtime.GOOS == "windows" {
				return fmt.Errorf("%w: Windows cannot hand listeners to another process: restart the node", errors.ErrUnsupported)
			}
			if request.Binary != "" {
				if request.Binary, err = filepath.Abs(request.Binary); err != nil {
					return fmt.Errorf("--binary: %w", err)
				}
			}
			if err := request.Check(); err != nil {
				return err
			}
			upgraded, err := control.Upgrade(cmd.Context(), dataDir, request)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "process %d is serving from %s; process %d is finishing its connections\n",
				upgraded.PID, upgraded.Binary, upgraded.PreviousPID)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Binary, "binary", "", "start this `FILE` (default: the path that the node was started from)")
	flags.DurationVar(&request.Timeout, "timeout", time.Minute, "kill the new process if it is not ready after this `TIME`")
	addDataDirFlag(cmd, &dataDir)
	return cmd
}
