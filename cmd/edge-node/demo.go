package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/demo"
)

func demoCommand() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show each block at work in front of a sample shop",
		Long: `Show each block at work in front of a sample shop, and then serve the shop until interrupted,
with made-up traffic and a link to the dashboard.

It listens only on loopback. As root on Linux, it sends a flood through real XDP between two
network namespaces of its own. Otherwise it evaluates the same rules in Go.`,
		Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return demo.Run(ctx, cmd.OutOrStdout(), once)
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "exit after the tour")
	return cmd
}
